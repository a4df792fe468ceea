"""Tensor chores that work on any device and for any dtype, and never wait for a GPU."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

CPU = torch.device("cpu")
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def send(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.is_cpu and device.type == "cuda":  # A copy from pageable memory may wait for the GPU's queue.
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor if tensor.device == device else tensor.to(device)  # Only CUDA keeps a queued copy's source alive.


def constant[T](make: Callable[..., T], most: int = 64) -> Callable[..., T]:
    """Cache tensors, which must then serve outside inference mode too."""
    return functools.lru_cache(most)(torch.inference_mode(False)(make))


def full_precision(device: torch.device) -> contextlib.AbstractContextManager:
    """Suspends the caller's autocast, which would put geometry in half precision."""
    mixed = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if mixed else contextlib.nullcontext()


def as_bits(values: Tensor) -> Tensor:
    """The same memory as integers, which every backend copies exactly."""
    return values.view(_INTEGERS[values.dtype.itemsize])


def copying(operation: Callable[..., Tensor], *values: Tensor) -> Tensor:
    """Run an operation that only copies values, which torch lacks for the wide unsigned dtypes."""
    if values[0].dtype in (torch.uint16, torch.uint32, torch.uint64):
        return operation(*map(as_bits, values)).view(values[0].dtype)
    return operation(*values)


def take_rows(batch: Tensor, rows: Sequence[int]) -> Tensor:
    """``batch[rows]`` for ascending, distinct rows."""
    return batch if len(rows) == len(batch) else copying(lambda b: b[_index(rows, batch)], batch)


def put_rows(batch: Tensor, rows: Sequence[int], values: Tensor) -> Tensor:
    """`batch` with ascending, distinct `rows` replaced by `values`. Neither is modified."""
    if len(rows) == len(batch):
        return values
    return copying(lambda old, new: old.index_copy(0, _index(rows, batch), new), batch, values)


def _index(rows: Sequence[int], batch: Tensor) -> Tensor:
    return send(torch.tensor(rows, dtype=torch.int64, device=CPU), batch.device)
