"""Bookkeeping on few numbers, written once: in NumPy on a CPU, where a call costs a quarter of torch's.

Code that takes an `Array` keeps to what both libraries spell alike, and to the helpers here.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # a NumPy array, or a tensor on another device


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


def take(values: Array, index: Array) -> Array:
    """(B, N, ...) values at the (B, M) places of their own row."""
    return values[numbers(len(values), values)[:, None], index]


def quiet() -> Any:
    """NumPy warns of infinite and missing numbers, which labels may hold."""
    return np.errstate(all="ignore")
