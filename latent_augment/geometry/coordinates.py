"""What points and boxes must look like, and how moved ones get back their dtype."""

import torch
from torch import Tensor

from latent_augment.fast.arrays import Array, as_array
from latent_augment.geometry.devices import copying
from latent_augment.geometry.warp import Warp

_LEAST_SIDE = 16  # In a smaller picture, pixels cannot be told from shares of its size.
_LARGEST_SHARE = 1.5  # A label may reach beyond the picture.


def can_move(values: Tensor, warp: Warp, name: str, *trailing: int) -> bool:
    """Whether there is anything to move. Coordinates of the wrong shape or unit are an error."""
    if values.ndim <= len(trailing) or len(values) != len(warp) or values.shape[-len(trailing) :] != trailing:
        expected = ", ".join(map(str, (len(warp), "...", *trailing)))
        raise ValueError(f"This warp needs {name} of shape ({expected}), not {tuple(values.shape)}.")
    refuse_shares(values, warp, name)
    return bool(values.numel() and warp.windows.numel())


def refuse_shares(values: Tensor, warp: Warp, name: str) -> None:
    """Raise for coordinates that run from 0 or -1 to 1."""
    if not values.is_floating_point() or not values.numel() or max(warp.size or [0]) < _LEAST_SIDE:
        return
    if values.is_cpu and (abs(as_array(values.float())) > _LARGEST_SHARE).any():
        return
    points = values.detach().reshape(-1, 2).nan_to_num()
    small = points.abs().max() <= _LARGEST_SHARE
    # Two different fractions on one axis: a box that a crop cut down to the corner pixel has only one.
    fractions = points.frac() != 0
    varied = (points.where(fractions, -2).amax(0) > points.where(fractions, 2).amin(0)).any()
    message = f"The {name} seem to be shares of the picture's size. Give them in pixels, and normalise them afterwards."
    if points.is_cuda or points.is_meta:
        torch._assert_async(~(small & varied), message)  # Reading the answer would stall the GPU.
    elif small & varied:
        raise ValueError(message)


def is_missing(points: Array) -> Array:
    """Whether each of (..., 2) points is (0, 0) or (-1, -1)."""
    x, y = points[..., 0], points[..., 1]
    return (x == y) & ((x == 0) | (x == -1))


def updated(original: Tensor, values: Tensor, changed: Tensor) -> Tensor:
    """`original` with `values` where `changed`. An integer type takes the nearest value that it can hold."""
    if not original.is_floating_point():
        limits = torch.iinfo(original.dtype)
        values = values.round().clamp(max(limits.min, -(2**30)), min(limits.max, 2**30))
    return copying(lambda new, old: new.where(changed, old), values.to(original.dtype), original)
