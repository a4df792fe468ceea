"""Small square views of pictures: all that the nets ever see of them.

A window is (left, top, side) in pixel-edge coordinates. It may stick out of the picture, whose edge then repeats.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.arrays import Array, namespace, on_device
from latent_augment.warp.rows import in_dtype, indexable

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
    side = xp.maximum(context * xp.sqrt(area), MIN_MARGIN * xp.maximum(width, height))
    return xp.where(area > 0, windows_at((low + high) / 2, side), 0)


def windows_at(centres: Array, sides: Array) -> Array:
    """(..., 2) centres and (..., 1) sides -> (..., 3) windows in whole pixels."""
    xp = namespace(sides)
    sides = xp.ceil(sides)
    return xp.concatenate([(centres - sides / 2).round(), sides], -1)


class _Layout(NamedTuple):
    """What sampling needs to know of a batch's memory. Pairs are (2, 1): x, then y."""

    positions: Array  # (2 * size,) along one axis of a window, from 0 to 1
    first: Array  # pixel
    last: Array
    strides: Array
    channel_offsets: Array  # (2 * size,)
    pictures: int
    span: int  # elements from the first to the last


@functools.lru_cache(64)
def _layout(shape: torch.Size, strides: tuple[int, ...], size: int, device: torch.device) -> _Layout:
    index = np.arange(2 * size)
    arrays = (
        ((index + 0.5) / (2 * size)).astype(np.float32),
        np.zeros((2, 1), np.float32),
        np.array([[shape[3] - 1], [shape[2] - 1]], np.float32),
        np.array([[strides[3]], [strides[2]]]),
        index % 2 * (strides[1] if shape[1] == 3 else 0),
    )
    span = 1 + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True))
    with torch.inference_mode(False):
        return _Layout(*(on_device(array, device) for array in arrays), shape[0], span)  # type: ignore[call-arg]


def point_samples(images: Tensor, owners: Array, windows: Array, size: int) -> Array:
    """Pixels under a regular grid in each window: (N, 1, 2 * size, 2 * size) float32, where the images are.

    `images` is (B, C, H, W) with 1 or 3 channels, and window n lies in picture `owners[n]`. Each 2 x 2 block takes
    channels 0, 1, 1 and 2, so its mean is the brightness in RGB and BGR alike, for a third of the reads.
    """
    device, dtype, strides = images.device, images.dtype, images.stride()
    layout, windows = _layout(images.shape, strides, size, device), on_device(windows, device)
    xp = namespace(windows)
    at = xp.minimum(
        xp.maximum(windows[:, :2, None] + windows[:, 2:, None] * layout.positions, layout.first), layout.last
    )
    offsets = xp.asarray(at, dtype=xp.int64) * layout.strides + layout.channel_offsets
    rows = offsets[:, 1:, :, None]
    if layout.pictures > 1:
        rows = rows + on_device(owners, device)[:, None, None, None] * strides[0]
    index = rows + offsets[:, :1, None]

    pixels = images.as_strided((layout.span,), (1,))
    if xp is np and dtype != torch.bfloat16:  # which NumPy lacks
        samples = pixels.numpy(force=True).take(index, mode="wrap").astype(np.float32)
    else:
        samples = on_device(in_dtype(indexable(pixels.detach())[index], dtype).float(), device)
    return xp.where(xp.isfinite(samples), samples, 0) if dtype.is_floating_point else samples


def standardise(views: Tensor) -> Tensor:
    """Zero mean and unit variance in each (1, H, W) view, so that the value range does not matter."""
    return F.instance_norm(views, eps=1e-20)


def to_views(samples: Tensor) -> Tensor:
    """Point samples -> standardised grey views of half the size."""
    return standardise(F.avg_pool2d(samples, 2))


def full_range(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(..., C, H, W) views stretched to run from 0 to 1, with the low and the span that restore them."""
    low = views.amin((-3, -2, -1), keepdim=True)
    span = views.amax((-3, -2, -1), keepdim=True) - low
    return (views - low) / span.clamp(min=1e-12), low, span
