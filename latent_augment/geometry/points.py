"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from latent_augment.fast.arrays import (
    Array,
    as_array,
    as_tensor,
    cross_product,
    library,
    numbers,
    on_host,
    plus_product,
    quiet,
)
from latent_augment.geometry.coordinates import can_move, is_missing, updated
from latent_augment.geometry.devices import constant
from latent_augment.geometry.fields import sample
from latent_augment.geometry.warp import Warp, follower, in_pixels

# Steps and probes count as in grid_sample, where a window is 2 across.
# Newton's method can run away or go in circles over the kinks between cells. So each round has a longest step, and
# some take half of theirs. Unlike a line search, that needs no decisions, which on a GPU would double the cost.
_ROUNDS = [(0.35 * 0.75**number, 0.5 if number in (4, 7) else 1.0) for number in range(12)]
_PROBE = 2e-4  # The distance over which slopes are measured.
_TOLERANCE = 0.015  # A CPU stops at steps of so few pixels, usually after 3 rounds.
_FAR = 1e9  # pixels: beyond any window, and so the place for NaN
_AT_ONCE = 2**22  # points times slots, which keeps each temporary to 100 MB
_DENSE_SLOTS = 4  # With more, a CPU looks up the points that each window holds.

# (B, 2, N) points, and the slots' fields, (B, K, 2, 1) middles and (B, K, 1, 1) half sides -> (B, 2, N) shifts
_Shift = Callable[[Array, Array, Array, Array], Array]


class Slots(NamedTuple):
    """A warp's (B, K) slots, on the device of the labels that follow it."""

    fields: Array  # in pixels, and 0 where a slot is absent
    corners: Array  # (B, K, 2)
    sides: Array  # (B, K, 1), which are 0 where a slot is absent
    size: tuple[int, ...] | None

    @classmethod
    def of(cls, warp: Warp, device: torch.device) -> Slots:
        windows = as_array((warp := warp.to(device)).windows)
        return cls(in_pixels(as_array(warp.fields), windows), windows[..., :2], windows[..., 2:], warp.size)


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
    if (count := slots.sides.shape[1]) > 1:  # Content meets the last slot first.
        order = count - 1 - numbers(count, points)
        slots = Slots(slots.fields[:, order], slots.corners[:, order], slots.sides[:, order], slots.size)
    return _through_slots(points, slots, _solve)


def point_sources(points: Array, slots: Slots) -> Array:
    """Where the content that ends up at each of (B, N, 2) points comes from, before mirroring."""
    return points + _through_slots(points, slots, _read)


def _through_slots(points: Array, slots: Slots, shift: _Shift) -> Array:
    xp, halves = library(points), slots.sides[..., None].clip(1) / 2
    # The points' axis goes last, where a CPU vectorises.
    points = xp.where(abs(points) < _FAR, points, _FAR).mT
    parts = slots.fields, slots.corners[..., None] + halves, halves
    if on_host(points) and halves.shape[1] > _DENSE_SLOTS:
        return xp.stack([_through_crowd(*picture, shift) for picture in zip(points, *parts, strict=True)])
    most = max(1, _AT_ONCE // (len(halves) * halves.shape[1]))
    runs = [shift(points[..., first : first + most], *parts) for first in range(0, points.shape[2], most)]
    return (runs[0] if len(runs) == 1 else xp.concatenate(runs, 2)).mT


def _through_crowd(points: Array, fields: Array, middles: Array, halves: Array, shift: _Shift) -> Array:
    """One picture's shifts, on the host. Sorted by x, the points that can have reached a window are one run."""
    by_x = points[0].argsort()
    starts, reach = points.take(by_x, 1), 0.0
    shifts = library(points).zeros_like(starts)
    for field, middle, half in zip(fields, middles, halves, strict=True):
        first, last = starts[0].searchsorted(middle[0] + (half[0] + reach) * middle.dtype.type([-1, 1]))
        run = shifts[:, first:last]
        places = starts[:, first:last] + run
        if len(inside := (abs(places - middle) < half).all(0).nonzero()[0]):
            run[:, inside] += shift(places[None, :, inside], field[None, None], middle[None, None], half[None, None])[0]
            reach = max(reach, float(abs(run).max()))
    return shifts.T[by_x.argsort()]


def _sample(fields: Array, places: Array) -> Array:
    """(B, 2, G, G) fields at (B, 2, M, N) places from -1 to 1."""
    return as_array(sample(as_tensor(fields), as_tensor(places), "zeros"))


def _read(points: Array, fields: Array, middles: Array, halves: Array) -> Array:
    shifts = 0
    for slot in range(fields.shape[1]):
        places = (points + shifts - middles[:, slot]) / halves[:, slot]
        shifts = shifts + _sample(fields[:, slot], places[:, :, None])[:, :, 0]
    return shifts


def _solve(points: Array, fields: Array, middles: Array, halves: Array) -> Array:
    """Newton's method for each slot's shift s, with ``s + field(point + the earlier slots' shifts + s) = 0``.

    All slots step at once. Each further one adds two rounds of full steps, in which the earlier ones settle.
    """
    probes, scales, slots = _probes(as_tensor(fields).device), 1 / halves[..., None], fields.shape[1]
    starts = (points[:, None] - middles)[:, :, :, None] * scales + probes
    fields, offsets, reach = fields.reshape(-1, *fields.shape[2:]), probes * halves[..., None], _PROBE * halves
    least, shifts = 1e-3 * reach**2, 0 * offsets[..., 2:, :]
    for longest, share in _ROUNDS[:1] * 2 * (slots - 1) + _ROUNDS:
        places = plus_product(starts, shifts.cumsum(1) if slots > 1 else shifts, scales)
        errors = _sample(fields, places.reshape(-1, *places.shape[2:])).reshape(places.shape) + offsets
        # The weights that make the three probes' errors cancel, before they are scaled to sum to 1.
        weights = cross_product(errors[:, :, 0], errors[:, :, 1])
        step = weights[:, :, :2] / weights.sum(2)[:, :, None].clip(least)
        step = (step if share == 1 else step * share).clip(-share * longest / _PROBE, share * longest / _PROBE)
        offsets = plus_product(offsets, step[:, :, :, None], reach[..., None])
        shifts = offsets[..., 2:, :]
        if on_host(step) and abs(step * reach).max() < _TOLERANCE * share:
            break
    return shifts[:, :, :, 0].sum(1)


@constant
def _probes(device: torch.device) -> Array:
    """(2, 3, 1): a little to the right of a point, a little below it, and the point."""
    return as_array(_PROBE * torch.eye(2, 3, dtype=torch.float32, device=device)[..., None])
