"""Points on the edge of what a quadrilateral holds, after a warp.

Each picture's points form one list, with the number of each one's quadrilateral beside it, so that a large box among
small ones costs only its own length. A point that counts for none has the number N.
"""

import torch
from torch import Tensor

from latent_augment.geometry.devices import constant
from latent_augment.geometry.points import point_shifts, point_sources
from latent_augment.geometry.warp import Warp

_SAMPLES_PER_CELL, _FINEST_SPACING = 2, 1.5  # the latter in pixels
# A GPU cannot say how many samples it needs without a stall, so a picture's boxes share a fixed number.
_GPU_SAMPLES, _GPU_SAMPLES_PER_BOX = 2048, 256


def cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def moved_outlines(corners: Tensor, warp: Warp) -> tuple[Tensor, Tensor, Tensor]:
    """For (B, N, 4, 2) corners: (B, S, 2) points, the corners first, and (B, S) their owners and whether they moved."""
    count, edges = corners.shape[1], corners.roll(-1, 2) - corners
    numbers = torch.arange(count, device=corners.device)[:, None].expand(corners.shape[:3])
    samples, sampled = _along_edges(corners.flatten(1, 2), edges.flatten(1, 2), warp)
    points, owners = torch.cat([corners.flatten(1, 2), samples], 1), torch.cat([numbers.flatten(1), sampled // 4], 1)
    if (entering := _entering(corners, warp)) is None:
        shifts = point_shifts(points, warp)
        return points + shifts, owners, (shifts != 0).any(-1)

    # Mirrored content reaches as far as the corners' own mirror images, or else to the picture's border.
    size, border, sources = entering
    twins = _mirror_images(corners, size)
    shifts = point_shifts(torch.cat([points, twins.flatten(1, 2)], 1), warp)
    shifts, moved = shifts[:, : points.shape[1]], twins + shifts[:, points.shape[1] :].view_as(twins)
    in_view = ((moved > 0) & (moved < size)).all(-1) & ((twins < 0) | (twins > size)).any(-1)
    border, shows = _mirrored_border(corners, edges, size, border, sources)
    counts = torch.cat([in_view, shows], 2)
    return (
        torch.cat([points + shifts, torch.cat([moved, border], 2).flatten(1, 2)], 1),
        torch.cat([owners, numbers[..., :1].where(counts, count).flatten(1)], 1),
        torch.cat([(shifts != 0).any(-1), counts.flatten(1)], 1),
    )


def _along_edges(starts: Tensor, edges: Tensor, warp: Warp) -> tuple[Tensor, Tensor]:
    """Even samples of (B, E, 2) edges where they pass the windows, and each one's edge, which is E for padding."""
    corner, side = warp.windows.split([2, 1], dim=-1)
    present = side > 0
    bounds = torch.stack([corner.where(present, 1e9).amin(1), (corner + side).where(present, -1e9).amax(1)])
    enters, leaves = ((bounds[:, :, None] - starts) / edges.where(edges != 0, 1e-9)).aminmax(dim=0)
    first = enters.amax(-1, keepdim=True).clamp(0, 1)
    spans = edges * (leaves.amin(-1, keepdim=True).clamp(max=1) - first).clamp(min=0)
    spacing = side.where(present, torch.inf).amin(1) / (_SAMPLES_PER_CELL * warp.fields.shape[-1])
    counts = (spans.norm(dim=-1) / spacing.clamp(min=_FINEST_SPACING)).ceil()
    if starts.is_cpu:
        length = int(counts.sum(1).max())
    else:
        length = _GPU_SAMPLES + _GPU_SAMPLES_PER_BOX * starts.shape[1] // 4
        counts = (counts * (length / counts.sum(1, keepdim=True).clamp(min=length))).floor()
    ends = counts.cumsum(1)
    places = torch.arange(0.5, length + 0.5, dtype=torch.float32, device=starts.device).repeat(len(starts), 1)
    edge = torch.searchsorted(ends, places)
    table = torch.cat([starts + first * edges, spans / counts.clamp(min=1)[..., None], (ends - counts)[..., None]], -1)
    start, step, before = table.gather(1, edge.clamp(max=ends.shape[1] - 1)[..., None].expand(-1, -1, 5)).split(2, -1)
    return start + step * (places[..., None] - before), edge


def _entering(corners: Tensor, warp: Warp) -> tuple[Tensor, Tensor, Tensor] | None:
    """The picture's size, (B, M, 2) points of its border and their sources. None if no box can be mirrored."""
    if warp.size is None:
        return None
    size, border = _border(warp.size, corners.device)
    gap = torch.minimum(corners, size - corners).min()
    if corners.is_cpu and gap >= (warp.fields.abs().amax((2, 3, 4)) * warp.windows[..., 2]).sum(1).max():
        return None
    sources = point_sources(border := border.expand(len(corners), -1, -1), warp)
    if corners.is_cpu and gap.clamp(min=0) >= torch.maximum(-sources, sources - size).max():
        return None
    return size, border, sources


@constant
def _border(sides: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    size = torch.stack([torch.full((), side, dtype=torch.float32, device=device) for side in sides[::-1]])
    y, x = (torch.arange(0.5, side, dtype=torch.float32, device=device) for side in sides)
    across, down = torch.stack([x, 0 * x], 1), torch.stack([0 * y, y], 1)
    return size, torch.cat([across, down, size - across, size - down])


def _mirror_images(corners: Tensor, size: Tensor) -> Tensor:
    """(B, N, 12, 2): each corner mirrored in the nearer upright border, in the nearer level one, and in both."""
    (x, y), (far_x, far_y) = corners.unbind(-1), (2 * size * (corners > size / 2) - corners).unbind(-1)
    return torch.stack([torch.cat([far_x, x, far_x], 2), torch.cat([y, far_y, far_y], 2)], -1)


def _mirrored_border(corners: Tensor, edges: Tensor, size: Tensor, border: Tensor, sources: Tensor) -> tuple:
    """(B, N, M, 2) points of the picture's border, and whether each shows mirrored content of each quadrilateral."""
    mirrored = size - (size - sources.abs()).abs()
    shows = ((sources < 0) | (sources > size)).any(-1)
    if corners.is_cpu:  # Few border points show mirrored content.
        border, mirrored, shows = (part[:, shows.any(0)] for part in (border, mirrored, shows))
    handedness = cross(edges[:, :, 0], edges[:, :, 1]).sign()[..., None]
    shows = shows[:, None]
    for corner, edge in zip(corners.unbind(2), edges.unbind(2), strict=True):
        shows = shows & (handedness * cross(edge[:, :, None], mirrored[:, None] - corner[:, :, None]) > 0)
    return border[:, None].expand(*shows.shape, 2), shows
