"""Changes of light and texture, so that the nets work on pictures unlike the footage."""

import torch
from torch import Tensor

from latent_augment.geometry.fields import interpolation
from latent_augment.geometry.views import standardise

SHADING_KNOTS = 4


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One number for each of (N, C, H, W) views."""
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def relight(views: Tensor) -> Tensor:
    """(N, C, S, S) views from 0 to 1 -> standardised views with another tone curve, shading and grain."""
    spread = interpolation(SHADING_KNOTS, views.shape[-1], views.device)
    knots = uniform(views, 0, 0.4) * torch.randn(len(views), 1, SHADING_KNOTS, SHADING_KNOTS, device=views.device)
    views = (spread.T @ knots @ spread).addcmul((views + 0.01).log_(), uniform(views, -0.6, 0.6).exp()).exp_()
    return standardise(standardise(views).addcmul_(uniform(views, 0, 0.35).square(), torch.randn_like(views[:1])))
