"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.geometry.coordinates import can_move, updated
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


@follower(1, "points")
def warp_points(points: Tensor, warp: Warp, *, origin: float = 0.5) -> Tensor:
    """Move (B, ..., 2) points (x, y), given in pixel centres, or in pixel edges if `origin` is 0.

    Points outside every window stay, and so do missing ones: NaN, (0, 0) and (-1, -1).
    """
    if not can_move(points, warp, "points", 2):
        return points
    exact = points if points.is_floating_point() else points.float()
    shifts = point_shifts(exact.detach().reshape(len(points), -1, 2).float() + origin, warp).view(points.shape)
    x, y = exact.split(1, -1)
    stays = ((x == y) & ((x == 0) | (x == -1))) | (shifts == 0)
    return updated(points, exact + shifts, ~stays)


def point_shifts(points: Tensor, warp: Warp) -> Tensor:
    """How far the content at each of (B, N, 2) float32 points, in pixel edges, moves: exactly 0 where it stays."""
    return _through_slots(points, warp, range(warp.windows.shape[1])[::-1], _solve)


def point_sources(points: Tensor, warp: Warp) -> Tensor:
    """Where the content that ends up at each of (B, N, 2) points comes from, before mirroring."""
    return points + _through_slots(points, warp, range(warp.windows.shape[1]), _read)


def _through_slots(points: Tensor, warp: Warp, slots: range, shift: _Shift) -> Tensor:
    warp = warp.to(points.device)
    fields, halves = warp.scaled_fields(2), warp.windows[..., 2:].clamp(min=1) / 2
    middles = warp.windows[..., :2] + halves
    if points.is_cpu and len(slots) > _DENSE_SLOTS:
        pictures = zip(points, fields, middles, halves, strict=True)
        return torch.stack([_through_crowd(*picture, slots, shift) for picture in pictures])
    shifts, largest = torch.zeros_like(points), halves.max().item() if points.is_cpu else 0.0
    for slot in slots:
        targets = ((points + shifts - middles[:, slot, None]) / halves[:, slot, None]).nan_to_num_(2.0).clamp_(-2, 2)
        shifts.addcmul_(shift(fields[:, slot], targets, largest), halves[:, slot, None])
    return shifts


def _through_crowd(
    points: Tensor, fields: Tensor, middles: Tensor, halves: Tensor, slots: range, shift: _Shift
) -> Tensor:
    """One picture's shifts. Sorted by x, the points that can have reached a window are one run."""
    order = points[:, 0].argsort()
    starts, reach = points[order].T.contiguous(), 0.0
    shifts = torch.zeros_like(starts)
    for slot, (x, _, half) in zip(slots, torch.cat([middles, halves], 1)[list(slots)].tolist(), strict=True):
        first, last = torch.searchsorted(starts[0], starts.new_tensor([x - half - reach, x + half + reach])).tolist()
        run = shifts[:, first:last]
        targets = (starts[:, first:last] + run).sub_(middles[slot, :, None]).div_(half)
        (inside,) = (targets.abs().amax(0) < 1).nonzero(as_tuple=True)
        if len(inside):
            moved = shift(fields[None, slot], targets.index_select(1, inside).T[None], half)[0].T
            reach = max(reach, run.index_add_(1, inside, moved * half).abs().max().item())
    return torch.empty_like(points).index_copy_(0, order, shifts.T)


def _read(field: Tensor, targets: Tensor, _half: float) -> Tensor:
    return F.grid_sample(field, targets[:, None], align_corners=False)[:, :, 0].mT


def _solve(field: Tensor, targets: Tensor, half: float) -> Tensor:
    """The (B, N, 2) shifts s with ``s + field(target + s) = 0``, by Newton's method, for windows of that half side."""
    # The points' axis goes last, where a CPU vectorises.
    offsets, targets = _probes(field.device).repeat(len(field), 1, 1, targets.shape[1]), targets.mT[:, :, None]
    for longest, share in _ROUNDS:
        errors = F.grid_sample(field, (offsets + targets).permute(0, 2, 3, 1), align_corners=False).add_(offsets)
        # The weights that make the three probes' errors cancel, before they are scaled to sum to 1.
        weights = torch.linalg.cross(*errors.unbind(1), dim=1)
        step = weights[:, :2] / weights.sum(1, keepdim=True).clamp_(min=1e-3 * _PROBE**2)
        offsets.add_(step.clamp_(-longest / _PROBE, longest / _PROBE)[:, :, None], alpha=share * _PROBE)
        if step.is_cpu and step.abs().max().item() * _PROBE * half < _TOLERANCE:
            break
    return offsets[:, :, 2].mT


@constant
def _probes(device: torch.device) -> Tensor:
    """(2, 3, 1): a little to the right of a point, a little below it, and the point."""
    return _PROBE * torch.eye(2, 3, dtype=torch.float32, device=device)[..., None]
