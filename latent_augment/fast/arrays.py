"""Bookkeeping on few numbers, written once: in NumPy on a CPU, where a call costs a quarter of torch's.

Code that takes an `Array` keeps to what both libraries spell alike, and to the helpers here.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # a NumPy array, or a tensor on another device

_AROUND = np.array([1, 2, 0, 1])


def as_array(values: Tensor) -> Array:
    """The same memory, without a gradient."""
    return values.numpy(force=True) if values.is_cpu else values.detach()


def as_tensor(values: Array) -> Tensor:
    return torch.from_numpy(values) if on_host(values) else values


def on_host(values: Array) -> bool:
    """Whether Python can read them without waiting for a GPU."""
    return isinstance(values, np.ndarray)


def library(values: Array) -> Any:
    return np if on_host(values) else torch


def numbers(count: int, like: Array, start: float = 0) -> Array:
    """So many, 1 apart: integers, or float32 from a `start` that is a float."""
    kind = "int64" if isinstance(start, int) else "float32"
    if on_host(like):
        return np.arange(start, start + count, dtype=kind)
    return torch.arange(start, start + count, dtype=getattr(torch, kind), device=like.device)


def floats(values: Array) -> Array:
    return values.astype(np.float32) if on_host(values) else values.float()


def integers(values: Array, kind: str = "int64") -> Array:
    """Rounded towards zero."""
    return values.astype(kind) if on_host(values) else values.to(getattr(torch, kind))


def take(values: Array, index: Array) -> Array:
    """(B, N, ...) values at the (B, M) places of their own row."""
    if on_host(values):
        return values[np.arange(len(values))[:, None], index]
    others = values.shape[2:]
    return values.gather(1, index.view(*index.shape, *[1] * len(others)).expand(*index.shape, *others))


def plus_product(base: Array, a: Array, b: Array) -> Array:
    """``base + a * b``, in one launch on a GPU."""
    return base + a * b if on_host(base) else torch.addcmul(base, a, b)


def cross_product(a: Array, b: Array) -> Array:
    """Of (..., 3, N) vectors. NumPy's own takes several times as long on so few."""
    if not on_host(a):
        return torch.linalg.cross(a, b, dim=-2)
    a, b = a.take(_AROUND, -2), b.take(_AROUND, -2)
    return a[..., :3, :] * b[..., 1:, :] - a[..., 1:, :] * b[..., :3, :]


def quiet() -> Any:
    """NumPy warns of infinite and missing numbers, which labels may hold."""
    return np.errstate(all="ignore")
