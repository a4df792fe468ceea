"""Small square views of the windows in pictures: all that the nets ever see of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.fast import samples
from latent_augment.geometry.devices import CPU, constant, copying, send


def point_samples(images: Tensor, owners: Tensor, windows: Tensor, size: int) -> Tensor:
    """Pixels under a regular grid in each window: (N, 1, 2 * size, 2 * size) float32, where the images are.

    `images` is (B, C, H, W), and window n lies in picture `owners[n]`, whose edge repeats. In colour, each 2 x 2 block
    takes channels 0, 1, 1 and 2, so its mean is the brightness in RGB and BGR alike, for a third of the reads.
    """
    owners, windows = send(owners, images.device), send(windows, images.device)
    images = images.detach() if images.requires_grad else images
    if images.is_cpu and images.dtype != torch.bfloat16:  # which NumPy lacks
        return samples.point_samples(images, owners, windows, size)
    index = torch.arange(2 * size, dtype=torch.float32, device=images.device)
    x, y = (windows[:, :2, None] + windows[:, 2:, None] * ((index + 0.5) / (2 * size))).long().unbind(1)
    x, y = x.clamp(0, images.shape[3] - 1)[:, None], y.clamp(0, images.shape[2] - 1)[..., None]
    odd = index.long() % 2 * (images.shape[1] > 1)
    picked = copying(lambda pixels: pixels[owners[:, None, None], odd[:, None] + odd, y, x], images)
    return picked[:, None].float().nan_to_num(0, 0, 0)


def standardise(views: Tensor) -> Tensor:
    """Zero mean and unit variance in each plane of each view, so that the value range does not matter."""
    return F.instance_norm(views, eps=1e-20)


def to_views(points: Tensor) -> Tensor:
    """Point samples -> standardised grey views of half the size."""
    return standardise(F.avg_pool2d(points, 2))


def to_colour_views(points: Tensor) -> Tensor:
    """Point samples -> views of half the size, with three channels that are each standardised."""
    return standardise(F.conv2d(points, _channel_kernels(points.device), stride=2))


@constant
def _channel_kernels(device: torch.device) -> Tensor:
    blocks = torch.tensor([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]], dtype=torch.float32, device=CPU)
    return send(blocks.view(3, 1, 2, 2), device)


def full_range(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., C, H, W) views stretched to run from 0 to 1, with the low and the span that restore them."""
    low = views.amin((-3, -2, -1), keepdim=True)
    span = views.amax((-3, -2, -1), keepdim=True) - low
    return (views - low) / span.clamp(min=1e-12), low, span
