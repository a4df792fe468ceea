"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.warp.field import Warp

# Lengths count as in grid_sample, where a window is 2 across.
# Newton's method can run away or go in circles over the kinks between cells. So each round has a longest step, and
# some take half of theirs. Unlike a line search, that needs no decisions, which on a GPU would double the cost.
_ROUNDS = [(0.35 * 0.75**number, 0.5 if number in (4, 7) else 1.0) for number in range(12)]
_TOLERANCE = 4e-6  # A CPU stops at steps this short, usually after 3 or 4 rounds.
_PROBE = 2e-4  # The distance over which slopes are measured.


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
    warp = warp.to(points.device)
    corners, sides = warp.windows[:, :, None].split([2, 1], dim=-1)
    fields, halves = warp.scaled_fields(2), sides.clamp(min=1) / 2
    shifts = torch.zeros_like(points)
    for slot in reversed(range(fields.shape[1])):
        targets = (points + shifts - corners[:, slot]) / halves[:, slot] - 1
        shifts.addcmul_(_solve(fields[:, slot], targets.nan_to_num_(2.0).clamp_(-2, 2)), halves[:, slot])
    return shifts


def _solve(field: Tensor, targets: Tensor) -> Tensor:
    """The (B, N, 2) shifts s with ``s + field(target + s) = 0``, by Newton's method."""
    offsets, targets = _probes(field.device).repeat(*targets.shape[:2], 1, 1), targets[:, :, None]
    for longest, share in _ROUNDS:
        x, y = (offsets + F.grid_sample(field, targets + offsets, align_corners=False).permute(0, 2, 3, 1)).unbind(-1)
        # The weights that make the three probes' errors cancel, before they are scaled to sum to 1.
        weights = torch.linalg.cross(x, y)[:, :, None]
        step = weights[..., :2] / weights.sum(-1, keepdim=True).clamp_(min=1e-3 * _PROBE**2)
        offsets.add_(step.clamp_(-longest / _PROBE, longest / _PROBE), alpha=share * _PROBE)
        if step.is_cpu and step.abs().max() < _TOLERANCE / _PROBE:
            break
    return offsets[:, :, 2]


@functools.cache
def _probes(device: torch.device) -> Tensor:
    """(3, 2): a little to the right of a point, a little below it, and the point."""
    with torch.inference_mode(False):
        return _PROBE * torch.eye(3, 2, dtype=torch.float32, device=device)
