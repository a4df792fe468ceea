"""Points on the edge of what a quadrilateral holds, after a warp.

Each picture's points form one list, with the number of each one's quadrilateral beside it, so that a large box among
small ones costs only its own length. A point that counts for none has the number N.
"""

import torch

from latent_augment.fast.arrays import Array, as_array, as_tensor, library, numbers, on_host, take
from latent_augment.geometry.devices import constant
from latent_augment.geometry.points import Slots, point_shifts, point_sources

_SAMPLES_PER_CELL, _FINEST_SPACING = 2, 1.5  # the latter in pixels
# A GPU cannot say how many samples it needs without a stall, so a picture's boxes share a fixed number.
_GPU_SAMPLES, _GPU_SAMPLES_PER_BOX = 2048, 256


def cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _joined(*parts: Array) -> Array:
    return library(parts[0]).concatenate(parts, 1)


def _flat(values: Array) -> Array:
    """(B, N, M, ...) as (B, N * M, ...)."""
    return values.reshape(len(values), values.shape[1] * values.shape[2], *values.shape[3:])


def _has_moved(shifts: Array) -> Array:
    return (shifts[..., 0] != 0) | (shifts[..., 1] != 0)


def moved_outlines(corners: Array, slots: Slots) -> tuple[Array, Array, Array]:
    """For (B, N, 4, 2) corners: (B, S, 2) points, the corners first, and (B, S) their owners and whether they moved."""
    xp, count, starts = library(corners), corners.shape[1], _flat(corners)
    edges = xp.concatenate([corners[:, :, 1:], corners[:, :, :1]], 2) - corners
    samples, sampled = _along_edges(starts, _flat(edges), slots)
    own = xp.broadcast_to(numbers(4 * count, corners), starts.shape[:2])
    points, owners = _joined(starts, samples), _joined(own, sampled) // 4
    if (entering := _entering(corners, slots)) is None:
        shifts = point_shifts(points, slots)
        return points + shifts, owners, _has_moved(shifts)

    # Mirrored content reaches as far as the corners' own mirror images, or else to the picture's border.
    size, border, sources = entering
    twins = _mirror_images(corners, size)
    shifts = point_shifts(_joined(points, _flat(twins)), slots)
    shifts, moved = shifts[:, : points.shape[1]], twins + shifts[:, points.shape[1] :].reshape(twins.shape)
    in_view = ((moved > 0) & (moved < size)).all(-1) & ((twins < 0) | (twins > size)).any(-1)
    border, shows = _mirrored_border(corners, edges, size, border, sources)
    counts = xp.concatenate([in_view, shows], 2)
    return (
        _joined(points + shifts, _flat(xp.concatenate([moved, border], 2))),
        _joined(owners, _flat(xp.where(counts, numbers(count, corners)[:, None], count))),
        _joined(_has_moved(shifts), _flat(counts)),
    )


def _along_edges(starts: Array, edges: Array, slots: Slots) -> tuple[Array, Array]:
    """Even samples of (B, E, 2) edges where they pass the windows, and each one's edge, which is E for padding."""
    xp, present = library(starts), slots.sides > 0
    low = xp.amin(xp.where(present, slots.corners, 1e9), 1)[:, None]
    high = xp.amax(xp.where(present, slots.corners + slots.sides, -1e9), 1)[:, None]
    slopes = xp.where(edges != 0, edges, 1e-9)
    at_low, at_high = (low - starts) / slopes, (high - starts) / slopes
    enters, leaves = xp.minimum(at_low, at_high), xp.maximum(at_low, at_high)
    first = xp.maximum(enters[..., :1], enters[..., 1:]).clip(0, 1)
    spans = edges * (xp.minimum(leaves[..., :1], leaves[..., 1:]).clip(0, 1) - first).clip(0)
    spacing = xp.amin(xp.where(present, slots.sides, 1e9), 1) / (_SAMPLES_PER_CELL * slots.fields.shape[-1])
    counts = xp.ceil(xp.hypot(spans[..., 0], spans[..., 1]) / spacing.clip(_FINEST_SPACING))
    if on_host(starts):
        length = int(counts.sum(1).max())
    else:
        length = _GPU_SAMPLES + _GPU_SAMPLES_PER_BOX * starts.shape[1] // 4
        counts = (counts * (length / counts.sum(1, keepdim=True).clamp(min=length))).floor()
    ends, places = counts.cumsum(1), numbers(length, starts, 0.5) + 0 * counts[:, :1]
    edge = as_array(torch.searchsorted(as_tensor(ends), as_tensor(places)))
    table = xp.concatenate([starts + first * edges, spans / counts.clip(1)[..., None], (ends - counts)[..., None]], -1)
    table = take(table, edge.clip(0, ends.shape[1] - 1))
    return table[..., :2] + table[..., 2:4] * (places[..., None] - table[..., 4:]), edge


def _entering(corners: Array, slots: Slots) -> tuple[Array, Array, Array] | None:
    """The picture's size, (B, M, 2) points of its border and their sources. None if no box can be mirrored."""
    if slots.size is None:
        return None
    xp, (size, border) = library(corners), _border(slots.size, as_tensor(corners).device)
    gap = xp.minimum(corners, size - corners).min()
    if on_host(corners) and gap >= abs(slots.fields).max((2, 3, 4)).sum(1).max():
        return None
    sources = point_sources(border := xp.broadcast_to(border, (len(corners), *border.shape)), slots)
    if on_host(corners) and max(gap, 0) >= xp.maximum(-sources, sources - size).max():
        return None
    return size, border, sources


@constant
def _border(sides: tuple[int, ...], device: torch.device) -> tuple[Array, Array]:
    size = torch.stack([torch.full((), side, dtype=torch.float32, device=device) for side in sides[::-1]])
    y, x = (torch.arange(0.5, side, dtype=torch.float32, device=device) for side in sides)
    across, down = torch.stack([x, 0 * x], 1), torch.stack([0 * y, y], 1)
    return as_array(size), as_array(torch.cat([across, down, size - across, size - down]))


def _mirror_images(corners: Array, size: Array) -> Array:
    """(B, N, 12, 2): each corner mirrored in the nearer upright border, in the nearer level one, and in both."""
    xp, far = library(corners), 2 * size * (corners > size / 2) - corners
    x, y, far_x, far_y = corners[..., 0], corners[..., 1], far[..., 0], far[..., 1]
    return xp.stack([xp.concatenate([far_x, x, far_x], 2), xp.concatenate([y, far_y, far_y], 2)], -1)


def _mirrored_border(corners: Array, edges: Array, size: Array, border: Array, sources: Array) -> tuple[Array, Array]:
    """(B, N, M, 2) points of the picture's border, and whether each shows mirrored content of each quadrilateral."""
    xp, mirrored = library(corners), size - abs(size - abs(sources))
    shows = ((sources < 0) | (sources > size)).any(-1)
    if on_host(corners):  # Few border points show mirrored content.
        border, mirrored, shows = (part[:, shows.any(0)] for part in (border, mirrored, shows))
    handedness, shows = xp.sign(cross(edges[:, :, 0], edges[:, :, 1]))[..., None], shows[:, None]
    for n in range(4):
        shows = shows & (handedness * cross(edges[:, :, n, None], mirrored[:, None] - corners[:, :, n, None]) > 0)
    return xp.broadcast_to(border[:, None], (*shows.shape, 2)), shows
