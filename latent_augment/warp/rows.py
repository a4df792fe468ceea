"""Taking pictures out of a batch and putting them back, without waiting for the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from latent_augment.arrays import as_tensor, on_device

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def as_bits(values: Tensor) -> Tensor:
    """The same memory as integers, which every backend copies exactly."""
    return values.view(_INTEGERS[values.dtype.itemsize])


def indexable(values: Tensor) -> Tensor:
    """The same bits in a dtype that torch can index, which the wide unsigned ones are not."""
    return as_bits(values) if values.dtype in (torch.uint16, torch.uint32, torch.uint64) else values


def take_rows(batch: Tensor, rows: Sequence[int]) -> Tensor:
    """``batch[rows]`` for ascending, distinct rows."""
    if len(rows) == len(batch):
        return batch
    return in_dtype(indexable(batch)[_index(rows, batch)], batch.dtype)


def put_rows(batch: Tensor, rows: Sequence[int], values: Tensor) -> Tensor:
    """`batch` with ascending, distinct `rows` replaced by `values`. Neither is modified."""
    if len(rows) == len(batch):
        return values
    return in_dtype(indexable(batch).index_copy(0, _index(rows, batch), indexable(values)), batch.dtype)


def _index(rows: Sequence[int], batch: Tensor) -> Tensor:
    return as_tensor(on_device(np.array(rows, np.int64), batch.device))


def in_dtype(values: Tensor, dtype: torch.dtype) -> Tensor:
    return values if values.dtype == dtype else values.view(dtype)  # A view by dtype would cut the gradient.
