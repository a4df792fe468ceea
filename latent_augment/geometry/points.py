"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.fast.arrays import Array, as_array, as_tensor, library, on_host, quiet
from latent_augment.geometry.coordinates import can_move, is_missing, updated
from latent_augment.geometry.devices import constant
from latent_augment.geometry.warp import Warp, follower

# Lengths count as in grid_sample, where a window is 2 across.
# Newton's method can run away or go in circles over the kinks between cells. So each round has a longest step, and
# some take half of theirs. Unlike a line search, that needs no decisions, which on a GPU would double the cost.
_ROUNDS = [(0.35 * 0.75**number, 0.5 if number in (4, 7) else 1.0) for number in range(12)]
_TOLERANCE = 0.015  # A CPU stops at steps of so few pixels, usually after 3 rounds.
_PROBE = 2e-4  # The distance over which slopes are measured.
_DENSE_SLOTS = 4  # With more, a CPU looks up the points that each window holds.

_Shift = Callable[[Tensor, Tensor, float], Tensor]  # `_solve` or `_read`


class Slots(NamedTuple):
    """A warp's (B, K) slots, on the device of the labels that follow it."""

    fields: Tensor  # for windows that are 2 across
    corners: Array  # (B, K, 2)
    sides: Array  # (B, K, 1), which are 0 where a slot is absent
    size: tuple[int, ...] | None

    @classmethod
    def of(cls, warp: Warp, device: torch.device) -> Slots:
        windows = as_array((warp := warp.to(device)).windows)
        is_full = on_host(windows) and windows[..., 2].all()
        return cls(warp.fields * 2 if is_full else warp.scaled_fields(2), windows[..., :2], windows[..., 2:], warp.size)


@follower(1, "points")
def warp_points(points: Tensor, warp: Warp, *, origin: float = 0.5) -> Tensor:
    """Move (B, ..., 2) points (x, y), given in pixel centres, or in pixel edges if `origin` is 0.

    Points outside every window stay, and so do missing ones: NaN, (0, 0) and (-1, -1).
    """
    if not can_move(points, warp, "points", 2):
        return points
    starts = as_array(points.float())
    with quiet():
        shifts = point_shifts(starts.reshape(len(starts), -1, 2) + origin, Slots.of(warp, points.device))
    shifts = shifts.reshape(starts.shape)
    moved = (points if points.is_floating_point() else points.float()) + as_tensor(shifts)
    return updated(points, moved, as_tensor((shifts != 0) & ~is_missing(starts)[..., None]))


def point_shifts(points: Array, slots: Slots) -> Array:
    """How far the content at each of (B, N, 2) float32 points, in pixel edges, moves: exactly 0 where it stays."""
    return _through_slots(points, slots, range(slots.sides.shape[1])[::-1], _solve)


def point_sources(points: Array, slots: Slots) -> Array:
    """Where the content that ends up at each of (B, N, 2) points comes from, before mirroring."""
    return points + _through_slots(points, slots, range(slots.sides.shape[1]), _read)


def _through_slots(points: Array, slots: Slots, order: range, shift: _Shift) -> Array:
    xp, halves = library(points), slots.sides.clip(1) / 2
    middles = slots.corners + halves
    if on_host(points) and len(order) > _DENSE_SLOTS:
        pictures = zip(points, slots.fields, middles, halves, strict=True)
        return xp.stack([_through_crowd(*picture, order, shift) for picture in pictures])
    shifts, largest = xp.zeros_like(points), float(halves.max()) if on_host(points) else 0.0
    for slot in order:
        targets = (points + shifts - middles[:, slot, None]) / halves[:, slot, None]
        targets = as_tensor(xp.where(abs(targets) < 2, targets, 2))  # which also takes NaN out of the window
        shifts += as_array(shift(slots.fields[:, slot], targets, largest)) * halves[:, slot, None]
    return shifts


def _through_crowd(points: Array, fields: Tensor, middles: Array, halves: Array, order: range, shift: _Shift) -> Array:
    """One picture's shifts, on the host. Sorted by x, the points that can have reached a window are one run."""
    by_x = points[:, 0].argsort()
    starts, reach = points[by_x].T.copy(), 0.0
    shifts = library(points).zeros_like(starts)
    for slot in order:
        x, half = float(middles[slot, 0]), float(halves[slot, 0])
        first, last = starts[0].searchsorted(middles.dtype.type([x - half - reach, x + half + reach]))
        run = shifts[:, first:last]
        targets = (starts[:, first:last] + run - middles[slot, :, None]) / half
        if len(inside := (abs(targets) < 1).all(0).nonzero()[0]):
            run[:, inside] += (
                as_array(shift(fields[None, slot], as_tensor(targets[:, inside].T[None]), half))[0].T * half
            )
            reach = max(reach, float(abs(run).max()))
    return shifts.T[by_x.argsort()]


def _read(field: Tensor, targets: Tensor, _half: float) -> Tensor:
    return F.grid_sample(field, targets[:, None], align_corners=False)[:, :, 0].mT


def _solve(field: Tensor, targets: Tensor, half: float) -> Tensor:
    """The (B, N, 2) shifts s with ``s + field(target + s) = 0``, by Newton's method, for windows of that half side."""
    # The points' axis goes last, where a CPU vectorises.
    offsets, targets = _probes(field.device), targets.mT[:, :, None]
    for longest, share in _ROUNDS:
        errors = F.grid_sample(field, (offsets + targets).permute(0, 2, 3, 1), align_corners=False).add_(offsets)
        # The weights that make the three probes' errors cancel, before they are scaled to sum to 1.
        weights = torch.linalg.cross(*errors.unbind(1), dim=1)
        step = weights[:, :2] / weights.sum(1, keepdim=True).clamp_(min=1e-3 * _PROBE**2)
        offsets = offsets.add(step.clamp_(-longest / _PROBE, longest / _PROBE)[:, :, None], alpha=share * _PROBE)
        if step.is_cpu and abs(as_array(step)).max() * _PROBE * half < _TOLERANCE:
            break
    return offsets[:, :, 2].mT


@constant
def _probes(device: torch.device) -> Tensor:
    """(2, 3, 1): a little to the right of a point, a little below it, and the point."""
    return _PROBE * torch.eye(2, 3, dtype=torch.float32, device=device)[..., None]
