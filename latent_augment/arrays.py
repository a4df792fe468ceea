"""Bookkeeping that is written once, and runs in NumPy on a CPU and in torch elsewhere.

On a handful of numbers a NumPy call costs a fifth of a torch call, and there are dozens for each picture.
"""

import contextlib
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # a NumPy array or a tensor, used only in ways that mean the same to both

CPU = torch.device("cpu")


def namespace(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else torch


def on_device(array: Array, device: torch.device) -> Array:
    """The values as a NumPy array for a CPU, and as a tensor for any other device."""
    if device != CPU:
        tensor = as_tensor(array)
        if tensor.is_cpu and device.type == "cuda":  # A copy from pageable memory may wait for the GPU's queue.
            return tensor.contiguous().pin_memory().to(device, non_blocking=True)
        return tensor.to(device)  # Only CUDA keeps the source of an unfinished copy alive.
    return array.cpu().numpy(force=True) if isinstance(array, Tensor) else array


def as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def full_precision(device: torch.device) -> contextlib.AbstractContextManager:
    """Suspends the caller's autocast, which would put geometry in half precision."""
    mixed = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if mixed else contextlib.nullcontext()
