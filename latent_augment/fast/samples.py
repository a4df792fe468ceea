"""`geometry.views.point_samples` in NumPy, whose calls cost a fifth of torch's on so few numbers."""

import functools

import numpy as np
import torch
from torch import Tensor


def point_samples(images: Tensor, owners: Tensor, windows: Tensor, size: int) -> Tensor:
    layout = images.shape, images.stride(), size
    flat, samples = images.as_strided(_lattice(*layout)[0], (1,)).numpy(), []
    for owner, window in zip(owners.tolist(), windows.tolist(), strict=True):
        samples.append(flat[owner * layout[1][0] :].take(_index(*window, layout), mode="wrap"))
    views = np.array(samples, np.float32)
    return torch.from_numpy(np.where(np.isfinite(views), views, 0) if flat.dtype.kind == "f" else views)


@functools.lru_cache(8)  # The glance at a whole picture comes again and again.
def _index(left: float, top: float, side: float, layout: tuple) -> np.ndarray:
    _, places, last, steps, channels = _lattice(*layout)
    at = np.minimum(np.maximum(np.array([[left], [top]], np.float32) + side * places, 0), last)
    x, y = at.astype(int) * steps + channels
    return y[None, :, None] + x


@functools.lru_cache(64)
def _lattice(shape: torch.Size, strides: tuple[int, ...], size: int) -> tuple:
    """What sampling needs to know of a batch's memory, starting with the elements from its first to its last."""
    index, (sides, steps) = np.arange(2 * size), np.array([shape[:1:-1], strides[:1:-1]])[..., None]
    places, channels = (index.astype("f") + 0.5) / (2 * size), index % 2 * strides[1] * (shape[1] > 1)
    return [1 + int(np.dot(np.subtract(shape, 1), strides))], places, sides.astype("f") - 1, steps, channels
