"""Small square views of pictures: all that the nets ever see of them.

A window is (left, top, side) in pixel-edge coordinates. It may stick out of the picture, whose edge then repeats.
"""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

MIN_MARGIN = 1.25  # a window is at least this many times its box's longer side


def windows_around(boxes: Tensor, context: float) -> Tensor:
    """(..., 4) xyxy boxes -> (..., 3) windows in whole pixels. A box without an area gives zeros."""
    low, high = boxes[..., :2], boxes[..., 2:]
    extent = high - low
    area = extent.clamp(min=0).prod(-1, keepdim=True)
    side = torch.maximum(context * area.sqrt(), MIN_MARGIN * extent.amax(-1, keepdim=True)).ceil()
    windows = torch.cat([((low + high - side) / 2).round(), side], -1)
    return torch.where((area > 0) & (area < torch.inf), windows, 0.0)


@functools.cache
def _sample_pattern(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Positions (0 to 1) of 2 * size samples along one axis, and each one's parity."""
    with torch.inference_mode(False):
        index = torch.arange(2 * size, device=device)
        return (index.float() + 0.5) / (2 * size), index % 2


def point_samples(images: Tensor, owners: Tensor, windows: Tensor, size: int) -> Tensor:
    """Pixels under a regular grid in each window: (N, 1, 2 * size, 2 * size) float32.

    `images` is (B, C, H, W) with 1 or 3 channels, and window n lies in picture `owners[n]`. Each 2 x 2 block takes
    channels 0, 1, 1 and 2, so its mean is the brightness in RGB and BGR alike, for a third of the reads.
    """
    _, channels, height, width = images.shape
    image_stride, channel_stride, row_stride, column_stride = strides = images.stride()
    positions, parity = _sample_pattern(size, images.device)
    at = torch.addcmul(windows[:, :2, None], windows[:, 2:, None], positions).long()
    channel = parity * (channel_stride if channels == 3 else 0)
    columns = channel.add(at[:, 0].clamp(0, width - 1), alpha=column_stride)
    rows = channel.add(at[:, 1].clamp(0, height - 1), alpha=row_stride).add(owners[:, None], alpha=image_stride)
    span = 1 + sum((count - 1) * stride for count, stride in zip(images.shape, strides, strict=True))
    return images.as_strided((span,), (1,))[rows[:, None, :, None] + columns[:, None, None]].float()


def standardise(views: Tensor) -> Tensor:
    """Zero mean and unit variance in each (1, H, W) view, so that the value range does not matter."""
    centred = views - views.mean((1, 2, 3), keepdim=True)
    # The second term keeps the rounding errors of a flat view from being blown up.
    return centred * (centred.square() + 1e-6 * views.square()).mean((1, 2, 3), keepdim=True).add(1e-20).rsqrt()


def to_views(samples: Tensor) -> Tensor:
    """Point samples -> standardised grey views of half the size."""
    return standardise(F.avg_pool2d(samples, 2))


def full_range(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., C, H, W) views stretched to run from 0 to 1, with the low and the span that restore them."""
    low = views.amin((-3, -2, -1), keepdim=True)
    span = views.amax((-3, -2, -1), keepdim=True) - low
    return (views - low) / span.clamp(min=1e-12), low, span
