"""How boxes follow a warp: each becomes the tightest box around its moved outline.

A box that holds nothing (empty, inverted or not finite) or that no window touches comes back exactly as it was.
"""

import torch
from torch import Tensor

from latent_augment.warp.field import Warp
from latent_augment.warp.points import check_coordinates, like_coordinates, point_shifts

_SAMPLES_PER_CELL = 2


def warp_boxes(boxes: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4) boxes (x1, y1, x2, y2), given in pixel edges."""
    check_coordinates(boxes, warp, "boxes", 4)
    if not boxes.numel() or not warp.windows.numel():
        return boxes
    low, high = boxes.detach().float().split(2, dim=-1)
    outline, moved = _moved_outline(_corners(low, high), warp)
    tight = like_coordinates(torch.cat(outline.aminmax(dim=-2), -1), boxes)
    return torch.where(moved[..., None] & (low < high).all(-1, keepdim=True), tight, boxes)


def warp_quadrilaterals(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) quadrilaterals, given in pixel edges, to the corners of upright boxes."""
    return _warp_corners(corners, warp, upright=True)


def warp_rotated_boxes(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) corners of rotated rectangles, given in pixel edges. Each turns with what it holds."""
    return _warp_corners(corners, warp, upright=False)


def _warp_corners(corners: Tensor, warp: Warp, *, upright: bool) -> Tensor:
    check_coordinates(corners, warp, "corners", 4, 2)
    if not corners.numel() or not warp.windows.numel():
        return corners
    outline, moved = _moved_outline(corners.detach().float(), warp)
    tight = _corners(*outline.aminmax(dim=-2)) if upright else _enclosing_rectangle(outline)
    return torch.where(moved[..., None, None], like_coordinates(tight, corners), corners)


def _corners(low: Tensor, high: Tensor) -> Tensor:
    (x1, y1), (x2, y2) = low.unbind(-1), high.unbind(-1)
    return torch.stack([x1, y1, x2, y1, x2, y2, x1, y2], -1).unflatten(-1, (4, 2))


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _quarter_turn(vectors: Tensor) -> Tensor:
    return torch.stack([-vectors[..., 1], vectors[..., 0]], -1)


def _moved_outline(corners: Tensor, warp: Warp) -> tuple[Tensor, Tensor]:
    """(B, ..., S, 2) points of each moved outline, the four corners first, and (B, ...) whether the box changes."""
    warp = warp.to(corners.device)
    starts = corners.reshape(len(corners), -1, 4, 1, 2)
    edges = starts.roll(-1, 2) - starts
    # Each edge is sampled where it passes each window, so a small object cannot slip between a large box's samples.
    corner, side = warp.windows[:, None, None].split([2, 1], dim=-1)
    squared_length = edges.square().sum(-1, keepdim=True).clamp(min=1e-12)
    middle = ((corner + side / 2 - starts) * edges).sum(-1, keepdim=True) / squared_length
    half = side / 2 * edges.abs().sum(-1, keepdim=True) / squared_length
    first, last = (middle - half).clamp(0, 1), (middle + half).clamp(0, 1)
    spacing = torch.linspace(0, 1, _SAMPLES_PER_CELL * warp.fields.shape[-1], dtype=first.dtype, device=first.device)
    fractions = (first + (last - first) * spacing).flatten(3)[..., None]
    outline = torch.cat([starts[:, :, :, 0], (starts + fractions * edges).flatten(2, 3)], 2)

    shifts = point_shifts(outline.flatten(1, 2), warp).view_as(outline)
    area = _cross(corners[..., 2, :] - corners[..., 0, :], corners[..., 3, :] - corners[..., 1, :])
    moved = (shifts != 0).flatten(2).any(2).view_as(area) & area.isfinite() & (area != 0)
    return (outline + shifts).view(*area.shape, -1, 2), moved


def _enclosing_rectangle(outline: Tensor) -> Tensor:
    """The tightest rectangle around an outline that lies along the mean direction of its four sides."""
    a, b, c, d = outline[..., :4, :].unbind(-2)
    along, across = b - a + c - d, d - a + c - b
    handedness = _cross(along, across).sign()[..., None]
    first_axis = torch.nn.functional.normalize(along - handedness * _quarter_turn(across), dim=-1)
    axes = torch.stack([first_axis, handedness * _quarter_turn(first_axis)], -2)[..., None, :, :]
    # Sums of products, since autocast would run a matrix product in half precision.
    local = ((outline - a[..., None, :])[..., None, :] * axes).sum(-1)
    return a[..., None, :] + (_corners(*local.aminmax(dim=-2))[..., None] * axes).sum(-2)
