"""How far a field is from what a batch's pairs show: the measures of both training and scoring."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.data.batches import Batch, Stills, partners
from latent_augment.geometry.fields import cell_centres, sample

UNITS = 64  # of length, across a window


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def framing_fields(batch: Batch, size: int) -> Tensor:
    """(0, 3 or 4, 2, size, size): the shifts, zoom and turn that say how an object was framed, not how it moved."""
    x, y = cells = cell_centres(size, batch.flow.device)
    shifts = torch.eye(2, device=cells.device)[..., None, None].expand(-1, *cells.shape)
    return torch.stack([*shifts, cells, torch.stack([-y, x])])[: batch.located * (3 + batch.turned)]


def without_framing(field: Tensor, trust: Tensor, batch: Batch) -> Tensor:
    """The field less its best mix of `framing_fields`, which are orthogonal once they are centred."""
    if not batch.located:
        return field
    field = field - _mean(trust * field)
    for part in framing_fields(batch, field.shape[-1])[2:]:
        part = part - _mean(trust * part)
        weighted = trust * part
        field = field - part * _mean(weighted * field).sum(1, keepdim=True) / _mean(weighted * part).sum(
            1, keepdim=True
        )
    return field


def flow_error(field: Tensor, batch: Batch) -> Tensor:
    return without_framing(field - batch.flow, batch.trust, batch)


def length(field: Tensor, trust: Tensor) -> Tensor:
    """(N,) mean lengths, rounded off near zero."""
    return _mean(trust * (field.square().sum(1, keepdim=True) * UNITS**2 + 0.01).sqrt()).flatten()


def pixel_error(error: Tensor, batch: Batch) -> Tensor:
    """(N,) differences between each tile and its partner, pulled back by the flow plus `error`."""
    cells = cell_centres(error.shape[-1], error.device)
    own = sample(batch.tiles, batch.framing.to_tile(cells[None]))
    pulled = sample(partners(batch.tiles), batch.framing.to_tile(cells + 2 * (batch.flow + error)))
    difference = pulled - own
    difference = difference - F.avg_pool2d(difference.detach(), 5, 1, 2, count_include_pad=False)  # changes of light
    contrast = _mean(batch.trust * (own - _mean(batch.trust * own)).square()).sqrt() + 0.02
    return _mean(batch.trust * difference.abs() / contrast).flatten()


def depth_error(depth: Tensor, stills: Stills) -> Tensor:
    """The mean distance of (N, 1, G, G) depths from the known ones, after the best offset of each.

    They are compared between the cells too, as a warp reads them. A peak's cell then overshoots to make up for that.
    """
    size, framing = stills.depth.shape[-1], stills.framing
    maps = torch.cat([stills.depth.nan_to_num(), stills.depth.isfinite().float()], 1)
    sums, known = sample(maps, framing.grid(size), "zeros").split(1, 1)
    zoom = framing.linear.det().abs().sqrt()[:, None, None, None]
    error = F.interpolate(depth, size, mode="bilinear") - sums / (known.clamp(min=1e-3) * zoom)
    error = error - _mean(known * error) / (_mean(known) + 1e-6)
    return UNITS * (known * error.abs()).mean() / (known.mean() + 1e-6)
