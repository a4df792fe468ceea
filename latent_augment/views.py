"""Small square views of pictures: all that the nets ever see of them.

A window is (left, top, side) in pixel-edge coordinates. It may stick out of the picture, whose edge then repeats.
"""

import functools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.arrays import Array, namespace, on_device

MAX_COORDINATE = 2.0**22  # beyond it, float32 cannot place a window to a pixel
MIN_MARGIN = 1.25  # a window is at least this many times its box's longer side


def windows_around(boxes: Array, context: float) -> Array:
    """(..., 4) xyxy boxes -> (..., 3) windows in whole pixels. A box without an area gives zeros."""
    xp = namespace(boxes)
    boxes = xp.where(abs(boxes) < MAX_COORDINATE, boxes, xp.nan)
    low, high = boxes[..., :2], boxes[..., 2:]
    extent = xp.where(high > low, high - low, 0)
    width, height = extent[..., :1], extent[..., 1:]
    area = width * height
    side = xp.ceil(xp.maximum(context * xp.sqrt(area), MIN_MARGIN * xp.maximum(width, height)))
    return xp.where(area > 0, xp.concatenate([((low + high - side) / 2).round(), side], -1), 0)


@functools.cache
def _sample_pattern(size: int, device: torch.device) -> tuple[Array, Array]:
    """Positions (0 to 1) of 2 * size samples along one axis, and each one's parity."""
    index = np.arange(2 * size)
    with torch.inference_mode(False):
        return on_device(np.float32((index + 0.5) / (2 * size)), device), on_device(index % 2, device)


def point_samples(images: Tensor, owners: Array, windows: Array, size: int) -> Array:
    """Pixels under a regular grid in each window: (N, 1, 2 * size, 2 * size) float32, where the images are.

    `images` is (B, C, H, W) with 1 or 3 channels, and window n lies in picture `owners[n]`. Each 2 x 2 block takes
    channels 0, 1, 1 and 2, so its mean is the brightness in RGB and BGR alike, for a third of the reads.
    """
    (count, channels, height, width), device = images.shape, images.device
    image_stride, channel_stride, row_stride, column_stride = images.stride()
    owners, windows = on_device(owners, device), on_device(windows, device)
    xp, (positions, parity) = namespace(windows), _sample_pattern(size, device)
    at = xp.asarray(windows[:, :2, None] + windows[:, 2:, None] * positions, dtype=xp.int64)
    channel = parity * (channel_stride if channels == 3 else 0)
    columns = channel + _within(at[:, 0], width) * column_stride
    rows = channel + _within(at[:, 1], height) * row_stride + owners[:, None] * image_stride
    index = rows[:, None, :, None] + columns[:, None, None]

    last = (count - 1) * image_stride + (channels - 1) * channel_stride
    pixels = images.as_strided((1 + last + (height - 1) * row_stride + (width - 1) * column_stride,), (1,))
    if images.is_cpu and images.dtype != torch.bfloat16:  # which NumPy lacks
        samples = pixels.numpy(force=True).take(index).astype(np.float32)
    else:
        samples = on_device(pixels.detach()[index].float(), device)
    return xp.where(xp.isfinite(samples), samples, 0) if images.is_floating_point() else samples


def _within(index: Array, size: int) -> Array:
    # np.clip is slow on small arrays.
    return index.clamp(0, size - 1) if isinstance(index, Tensor) else np.minimum(np.maximum(index, 0), size - 1)


def standardise(views: Tensor) -> Tensor:
    """Zero mean and unit variance in each (1, H, W) view, so that the value range does not matter."""
    centred = views - views.mean((1, 2, 3), keepdim=True)
    # The second term keeps the rounding errors of a flat view from being blown up.
    return centred * (centred * centred + 1e-6 * views * views).mean((1, 2, 3), keepdim=True).add(1e-20).rsqrt()


def to_views(samples: Tensor) -> Tensor:
    """Point samples -> standardised grey views of half the size."""
    return standardise(F.avg_pool2d(samples, 2))


def full_range(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., C, H, W) views stretched to run from 0 to 1, with the low and the span that restore them."""
    low = views.amin((-3, -2, -1), keepdim=True)
    span = views.amax((-3, -2, -1), keepdim=True) - low
    return (views - low) / span.clamp(min=1e-12), low, span
