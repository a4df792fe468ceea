"""Changes of light and texture, so that the nets work on pictures unlike the footage."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.views import standardise


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One number for each of (N, C, H, W) views."""
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def smooth_noise(like: Tensor, knots: int, channels: int = 1) -> Tensor:
    noise = torch.randn(len(like), channels, knots, knots, device=like.device)
    return F.interpolate(noise, like.shape[-2:], mode="bilinear", align_corners=True)


def relight(views: Tensor) -> Tensor:
    """(N, 1, H, W) views from 0 to 1 -> standardised views with another tone curve, shading and grain."""
    views = (
        (views + 0.01).log() * uniform(views, -0.6, 0.6).exp() + uniform(views, 0, 0.4) * smooth_noise(views, 4)
    ).exp()
    views = standardise(views)
    return standardise(views + uniform(views, 0, 0.35).square() * torch.randn_like(views[:1]))
