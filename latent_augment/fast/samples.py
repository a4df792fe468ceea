"""`geometry.views.point_samples` in NumPy, whose calls cost a fifth of torch's on so few numbers."""

import functools

import numpy as np
import torch
from torch import Tensor


def point_samples(images: Tensor, owners: list[int], windows: list[list[float]], size: int) -> np.ndarray:
    layout = images.shape[1:], images.stride(), size
    span = 1 + sum((length - 1) * stride for length, stride in zip(images.shape, layout[1], strict=True))
    flat, views = images.as_strided((span,), (1,)).numpy(), np.empty((len(owners), 4, size, size), np.float32)
    for view, owner, window in zip(views, owners, windows, strict=True):
        view[...] = flat[owner * layout[1][0] :].take(_index(*window, layout), mode="wrap")
    return np.where(np.isfinite(views), views, 0) if flat.dtype.kind == "f" else views


@functools.lru_cache(8)  # The glance at a whole picture comes again and again.
def _index(left: float, top: float, side: float, layout: tuple) -> np.ndarray:
    shape, (_, channel, down, across), size = layout
    places, last, channels = lattice(size, shape)
    at = np.minimum(np.maximum(np.array([[[left]], [[top]]], np.float32) + side * places, 0), last)
    x, y = at.astype(int) * [[[across]], [[down]]] + channel * channels[:, None]
    return (y[:, None, :, None] + x[:, None]).reshape(4, size, size)


@functools.lru_cache(64)
def lattice(size: int, shape: torch.Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along either axis of (C, H, W) pictures: the (2, size) middles of the cells' halves, as shares of a window.

    Then the (2, 1, 1) last column and row, and the (2,) channels that the halves add.
    """
    places = (np.arange(size, dtype=np.float32) + np.array([[0.25], [0.75]], np.float32)) / size
    return places, np.array(shape[:0:-1], np.float32)[:, None, None] - 1, np.arange(2) * (shape[0] > 1)
