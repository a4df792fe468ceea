"""How boxes follow a warp: each becomes the tightest box around what it held, mirrored content included.

A box that holds nothing (empty, inverted or not finite) or that no window touches comes back exactly as it was.
"""

import torch
from torch import Tensor

from latent_augment.geometry.coordinates import can_move, updated
from latent_augment.geometry.edges import cross, moved_outlines
from latent_augment.geometry.warp import Warp, follower


@follower(1, "boxes")
def warp_boxes(boxes: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4) boxes (x1, y1, x2, y2), given in pixel edges."""
    if not can_move(boxes, warp, "boxes", 4):
        return boxes
    low, high = boxes.detach().float().split(2, dim=-1)
    corners, changed = _enclose(_corners(low, high), warp, upright=True)
    return updated(boxes, corners[..., ::2, :].flatten(-2), changed[..., 0] & (low < high).all(-1, keepdim=True))


@follower(2, "boxes")
def warp_quadrilaterals(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) quadrilaterals, given in pixel edges, to the corners of upright boxes."""
    if not can_move(corners, warp, "corners", 4, 2):
        return corners
    return updated(corners, *_enclose(corners.detach().float(), warp, upright=True))


@follower(2, "boxes")
def warp_rotated_boxes(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) corners of rotated rectangles, given in pixel edges. Each turns with what it holds."""
    if not can_move(corners, warp, "corners", 4, 2):
        return corners
    return updated(corners, *_enclose(corners.detach().float(), warp, upright=False))


def _enclose(corners: Tensor, warp: Warp, *, upright: bool) -> tuple[Tensor, Tensor]:
    """The (B, ..., 4, 2) rectangles around the moved quadrilaterals, and (B, ..., 1, 1) whether each changes."""
    shape, corners = corners.shape, corners.reshape(len(corners), -1, 4, 2)
    count = corners.shape[1]
    area = cross(corners[:, :, 2] - corners[:, :, 0], corners[:, :, 3] - corners[:, :, 1])
    holds = area.isfinite() & (area != 0)
    points, owners, moved = moved_outlines(corners.where(holds[..., None, None], 0), warp.to(corners.device))
    if not upright:  # Sums of products, since autocast would run a matrix product in half precision.
        axes = _mean_axes(points[:, : 4 * count].unflatten(1, (count, 4)))
        own = axes.gather(1, owners.clamp(max=count - 1)[..., None, None].expand(-1, -1, 2, 2))
        points = (points[:, :, None] * own).sum(-1)
    values = torch.cat([-points, points, moved[..., None]], -1)
    extremes = values.new_full((len(values), count + 1, 5), -torch.inf)
    extremes = extremes.scatter_reduce_(1, owners[..., None].expand_as(values), values, "amax")[:, :count]
    tight = _corners(-extremes[..., :2], extremes[..., 2:4])
    if not upright:
        tight = (tight[..., None] * axes[:, :, None]).sum(-2)
    return tight.view(shape), (holds & (extremes[..., 4] > 0)).view(*shape[:-2], 1, 1)


def _corners(low: Tensor, high: Tensor) -> Tensor:
    (x1, y1), (x2, y2) = low.unbind(-1), high.unbind(-1)
    return torch.stack([x1, y1, x2, y1, x2, y2, x1, y2], -1).unflatten(-1, (4, 2))


def _mean_axes(corners: Tensor) -> Tensor:
    """(..., 2, 2): the two unit vectors at a right angle that lie along the mean direction of the four sides."""
    a, b, c, d = corners.unbind(-2)
    along, across = b - a + c - d, d - a + c - b
    handedness = cross(along, across).sign()[..., None]
    first = torch.nn.functional.normalize(along - handedness * _quarter_turn(across), dim=-1)
    return torch.stack([first, handedness * _quarter_turn(first)], -2)


def _quarter_turn(vectors: Tensor) -> Tensor:
    return torch.stack([-vectors[..., 1], vectors[..., 0]], -1)
