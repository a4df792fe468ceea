"""How boxes follow a warp: each becomes the tightest box around what it held, mirrored content included.

A box that holds nothing (empty, inverted or not finite) or that no window touches comes back exactly as it was.
"""

import torch
from torch import Tensor

from latent_augment.fast.arrays import Array, as_array, as_tensor, floats, library, quiet, take
from latent_augment.geometry.coordinates import can_move, updated
from latent_augment.geometry.edges import cross, moved_outlines
from latent_augment.geometry.points import Slots
from latent_augment.geometry.warp import Warp, follower


@follower(1, "boxes")
def warp_boxes(boxes: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4) boxes (x1, y1, x2, y2), given in pixel edges."""
    if not can_move(boxes, warp, "boxes", 4):
        return boxes
    given = as_array(boxes.float())
    low, high = given[..., :2], given[..., 2:]
    corners, changed = _enclose(_corners(low, high), warp, upright=True)
    changed = changed[..., 0] & (low < high).all(-1)[..., None]
    return updated(boxes, as_tensor(corners[..., ::2, :].reshape(given.shape)), as_tensor(changed))


@follower(2, "boxes")
def warp_quadrilaterals(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) quadrilaterals, given in pixel edges, to the corners of upright boxes."""
    if not can_move(corners, warp, "corners", 4, 2):
        return corners
    return updated(corners, *map(as_tensor, _enclose(as_array(corners.float()), warp, upright=True)))


@follower(2, "boxes")
def warp_rotated_boxes(corners: Tensor, warp: Warp) -> Tensor:
    """Move (B, ..., 4, 2) corners of rotated rectangles, given in pixel edges. Each turns with what it holds."""
    if not can_move(corners, warp, "corners", 4, 2):
        return corners
    return updated(corners, *map(as_tensor, _enclose(as_array(corners.float()), warp, upright=False)))


def _enclose(corners: Array, warp: Warp, *, upright: bool) -> tuple[Array, Array]:
    """The (B, ..., 4, 2) rectangles around the moved quadrilaterals, and (B, ..., 1, 1) whether each changes."""
    xp, shape, corners = library(corners), corners.shape, corners.reshape(len(corners), -1, 4, 2)
    count, slots = corners.shape[1], Slots.of(warp, as_tensor(corners).device)
    with quiet():
        area = cross(corners[:, :, 2] - corners[:, :, 0], corners[:, :, 3] - corners[:, :, 1])
        holds = xp.isfinite(area) & (area != 0)
        points, owners, moved = moved_outlines(xp.where(holds[..., None, None], corners, 0), slots)
        if not upright:  # Sums of products, since autocast would run a matrix product in half precision.
            axes = as_array(_mean_axes(as_tensor(points[:, : 4 * count].reshape(corners.shape))))
            points = (points[:, :, None] * take(axes, owners.clip(0, count - 1))).sum(-1)
        extremes = _greatest(xp.concatenate([-points, points, floats(moved)[..., None]], -1), owners, count)
        tight = _corners(-extremes[..., :2], extremes[..., 2:4])
        if not upright:
            tight = (tight[..., None] * axes[:, :, None]).sum(-2)
    return tight.reshape(shape), (holds & (extremes[..., 4] > 0)).reshape(*shape[:-2], 1, 1)


def _greatest(values: Array, owners: Array, count: int) -> Array:
    """(B, count, C) from (B, S, C) values. The owner `count` is nobody."""
    values = as_tensor(values)
    extremes = values.new_full((len(values), count + 1, values.shape[2]), -torch.inf)
    return as_array(extremes.scatter_reduce_(1, as_tensor(owners[..., None]).expand_as(values), values, "amax"))[:, :-1]


def _corners(low: Array, high: Array) -> Array:
    x1, y1, x2, y2 = low[..., :1], low[..., 1:], high[..., :1], high[..., 1:]
    return library(low).concatenate([low, x2, y1, high, x1, y2], -1).reshape(*low.shape[:-1], 4, 2)


def _mean_axes(corners: Tensor) -> Tensor:
    """(..., 2, 2): the two unit vectors at a right angle that lie along the mean direction of the four sides."""
    a, b, c, d = corners.unbind(-2)
    along, across = b - a + c - d, d - a + c - b
    handedness = cross(along, across).sign()[..., None]
    first = torch.nn.functional.normalize(along - handedness * _quarter_turn(across), dim=-1)
    return torch.stack([first, handedness * _quarter_turn(first)], -2)


def _quarter_turn(vectors: Tensor) -> Tensor:
    return torch.stack([-vectors[..., 1], vectors[..., 0]], -1)
