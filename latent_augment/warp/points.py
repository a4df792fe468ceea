"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latent_augment.arrays import Array, as_tensor, namespace, on_device
from latent_augment.warp.field import Warp

_ITERATIONS = 20  # A CPU stops as soon as all points have settled, usually after 3 or 4.
_TOLERANCE = 2e-5  # In cells, close to what float32 resolves.
_SHORTEST_STRIDE = 0.25


def warp_points(points: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 2) points (x, y), given in pixel centres. Points outside every window, and NaN, stay."""
    check_coordinates(points, warp, "points", 2)
    if not points.numel():
        return points
    shifts = point_shifts(points.detach().reshape(len(points), -1, 2).float() + 0.5, warp)
    return like_coordinates(points + shifts.reshape(points.shape), points)


def check_coordinates(values: Tensor, warp: Warp, name: str, *trailing: int) -> None:
    if values.ndim <= len(trailing) or len(values) != len(warp) or values.shape[-len(trailing) :] != trailing:
        expected = ", ".join(map(str, (len(warp), "...", *trailing)))
        raise ValueError(f"This warp needs {name} of shape ({expected}), not {tuple(values.shape)}.")


def like_coordinates(values: Tensor, original: Tensor) -> Tensor:
    """`values` in the dtype of `original`, rounded if that is an integer type."""
    return (values if original.is_floating_point() else values.round()).to(original.dtype)


def point_shifts(points: Tensor, warp: Warp) -> Tensor:
    """How far the content at each of (B, N, 2) float32 points, in pixel edges, moves: exactly 0 where it stays."""
    device, cells = points.device, warp.fields.shape[-1]
    # The axis of x and y goes first, and then that of the slots.
    start = on_device(points.permute(2, 0, 1).contiguous(), device)
    windows = on_device(warp.windows.permute(2, 1, 0)[..., None], device)
    sources = warp.to(device).scaled_fields(cells) + _cell_numbers(cells, device)
    sources = on_device(sources.permute(2, 1, 0, 3, 4).contiguous().flatten(2), device)
    corners = on_device(np.add.outer([0, 1, cells, cells + 1], np.arange(len(points)) * cells**2)[..., None], device)
    xp = namespace(start)
    shifts = xp.zeros_like(start)
    for slot in reversed(range(windows.shape[1])):
        origin, side = windows[:2, slot], windows[2, slot]
        cell_size = side.clip(min=1) / cells
        # Points outside the window land on its outermost ring, where nothing moves.
        targets = xp.nan_to_num(((start + shifts - origin) / cell_size - 0.5).clip(0, cells - 1))
        shifts += (_solve(_Map(sources[:, slot], corners, cells), targets) - targets) * cell_size
    return as_tensor(shifts).permute(1, 2, 0).contiguous()


@functools.cache
def _cell_numbers(cells: int, device: torch.device) -> Tensor:
    return as_tensor(on_device(np.indices((cells, cells), np.float32)[::-1].copy(), device))


class _Map(NamedTuple):
    """One slot of each picture: where the content of each cell comes from, in cells."""

    sources: Array  # (2, B * G * G)
    corners: Array  # (4, B, 1): the cells around each picture's first square
    cells: int

    def newton_step(self, points: Array, targets: Array) -> tuple[Array, Array]:
        """Newton's (2, B, N) step from `points` towards those whose sources are `targets`, and the squared error."""
        xp = namespace(points)
        square = xp.floor(points).clip(max=self.cells - 2)
        u, v = points - square
        corners = self.sources[:, self.corners + xp.asarray(square[0] + self.cells * square[1], dtype=xp.int64)]
        origin = corners[:, 0]
        top, left = corners[:, 1] - origin, corners[:, 2] - origin
        twist = corners[:, 3] - corners[:, 2] - top
        along_u, along_v = top + twist * v, left + twist * u
        (xu, yu), (xv, yv), (x, y) = along_u, along_v, targets - origin - along_u * u - left * v
        return xp.stack([yv * x - xv * y, xu * y - yu * x]) / (xu * yv - xv * yu).clip(min=1e-3), x * x + y * y


def _solve(backward: _Map, targets: Array) -> Array:
    """The points whose sources are `targets`, by Newton's method.

    A step that makes a point's error worse is halved. The shortest is taken regardless, which carries the point over
    the kinks between cells.
    """
    xp, best = namespace(targets), targets
    step, error = backward.newton_step(best, targets)
    stride = xp.ones_like(error)
    for _ in range(_ITERATIONS):
        if xp is np and error.max() < _TOLERANCE**2:
            break
        trial = (best + stride * step).clip(0, backward.cells - 1)
        trial_step, trial_error = backward.newton_step(trial, targets)
        accepted = (trial_error <= error) | (stride <= _SHORTEST_STRIDE)
        best = xp.where(accepted, trial, best)
        step = xp.where(accepted, trial_step, step)
        error = xp.where(accepted, trial_error, error)
        stride = xp.where(accepted, 1.0, stride / 2)
    return best
