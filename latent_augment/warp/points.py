"""How points follow a warp. The field says where output pixels come from, so a point's new place is solved for."""

import torch
from torch import Tensor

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
    warp = warp.to(points.device)
    cells = warp.fields.shape[-1]
    fields = warp.scaled_fields(cells)
    shifts = torch.zeros_like(points)
    for slot in reversed(range(fields.shape[1])):
        corner, side = warp.windows[:, slot, None].split([2, 1], dim=-1)
        cell_size = side.clamp(min=1) / cells
        # Points outside the window land on its outermost ring, where nothing moves.
        targets = ((points + shifts - corner) / cell_size - 0.5).nan_to_num_(0.0).clamp_(0, cells - 1)
        shifts += (_solve(fields[:, slot], targets) - targets) * cell_size
    return shifts


def _solve(field: Tensor, targets: Tensor) -> Tensor:
    """The p with ``p + field(p) = target``, all in cells, by Newton's method.

    A step that makes a point's error worse is halved. The shortest is taken regardless, which carries the point over
    the kinks between cells.
    """
    last = field.shape[-1] - 1
    coefficients = _bilinear_coefficients(field)
    best = targets
    step, error = _newton_step(coefficients, best, targets, last)
    stride = torch.ones_like(error)
    for _ in range(_ITERATIONS):
        if error.is_cpu and error.max() < _TOLERANCE**2:
            break
        trial = torch.addcmul(best, stride, step).clamp_(0, last)
        trial_step, trial_error = _newton_step(coefficients, trial, targets, last)
        accepted = (trial_error <= error) | (stride <= _SHORTEST_STRIDE)
        best = torch.where(accepted, trial, best)
        step = torch.where(accepted, trial_step, step)
        error = torch.where(accepted, trial_error, error)
        stride = torch.where(accepted, 1.0, stride / 2)
    return best


def _bilinear_coefficients(field: Tensor) -> Tensor:
    """(B, squares, 8): in each square between four cell centres, the field is a + b·u + c·v + d·u·v."""
    across = field.diff(dim=3)
    terms = [field[..., :-1, :-1], across[..., :-1, :], field.diff(dim=2)[..., :-1], across.diff(dim=2)]
    return torch.cat(terms, 1).flatten(2).mT


def _newton_step(coefficients: Tensor, points: Tensor, targets: Tensor, last: int) -> tuple[Tensor, Tensor]:
    """Newton's (B, N, 2) step from `points`, and their (B, N, 1) squared error."""
    square = points.floor().clamp_(0, last - 1)
    u, v = (points - square).split(1, dim=-1)
    index = square[..., :1].add(square[..., 1:], alpha=last).long()
    a, b, c, d = coefficients.gather(1, index.expand(-1, -1, 8)).split(2, dim=-1)
    along_u, along_v = torch.addcmul(b, d, v), torch.addcmul(c, d, u)
    residual = (targets - points).sub_(a).addcmul_(along_u, u, value=-1).addcmul_(c, v, value=-1)
    (xu, yu), (xv, yv), (x, y) = along_u.unbind(-1), along_v.unbind(-1), residual.unbind(-1)
    xu, yv = xu + 1, yv + 1
    step = torch.stack([yv * x - xv * y, xu * y - yu * x], -1) / (xu * yv - xv * yu).clamp_(min=1e-3)[..., None]
    return step, (x * x + y * y)[..., None]
