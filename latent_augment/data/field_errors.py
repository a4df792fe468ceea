"""How far a field is from what a batch's pairs show: the measures of both training and scoring."""

import torch.nn.functional as F
from torch import Tensor

from latent_augment.data.batches import Batch, partners
from latent_augment.geometry.fields import cell_centres, sample

UNITS = 64  # of length, across a window


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def without_framing(field: Tensor, trust: Tensor) -> Tensor:
    """The field less its best shift and zoom. Those of a located object depend on its box, not on its motion."""
    outwards = cell_centres(field.shape[-1], field.device)
    outwards = outwards - _mean(trust * outwards)
    weighted = trust * outwards
    zoom = _mean(weighted * field).sum(1, keepdim=True) / _mean(weighted * outwards).sum(1, keepdim=True)
    return field - _mean(trust * field) - zoom * outwards


def flow_error(field: Tensor, batch: Batch) -> Tensor:
    error = field - batch.flow
    return without_framing(error, batch.trust) if batch.located else error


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
