"""How well a field reconstructs the partner frame, and how natural it is. Lengths count in view pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.arrays import full_precision
from latent_augment.config import VIEW_SIZE
from latent_augment.stages.field import cell_centres, sample
from latent_augment.training.batches import Batch, partners

RIDGE = 0.005
RECONSTRUCTION_WEIGHTS = {"flow": 1.0, "pixels": 6.0, "slope": 0.2, "curvature": 0.25}


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def without_framing(field: Tensor, trust: Tensor) -> Tensor:
    """The field less its best shift and zoom. Those of a located object depend on its box, not on its motion."""
    outwards = cell_centres(field.shape[-1], field.device)
    outwards = outwards - _mean(trust * outwards)
    weighted = trust * outwards
    zoom = _mean(weighted * field).sum(1, keepdim=True) / _mean(weighted * outwards).sum(1, keepdim=True)
    return field - _mean(trust * field) - zoom * outwards


def flow_error(field: Tensor, batch: Batch, located: bool) -> Tensor:
    error = field - batch.flow
    return without_framing(error, batch.trust) if located else error


def length(field: Tensor, trust: Tensor) -> Tensor:
    """(N,) mean lengths, rounded off near zero."""
    return _mean(trust * (field.square().sum(1, keepdim=True) * VIEW_SIZE**2 + 0.01).sqrt()).flatten()


def pixel_error(error: Tensor, batch: Batch) -> Tensor:
    """(N,) differences between each tile and its partner, pulled back by the flow plus `error`."""
    cells = cell_centres(error.shape[-1], error.device)
    own = sample(batch.tiles, batch.framing.to_tile(cells[None]))
    pulled = sample(partners(batch.tiles), batch.framing.to_tile(cells + 2 * (batch.flow + error)))
    difference = pulled - own
    difference = difference - F.avg_pool2d(difference.detach(), 5, 1, 2, count_include_pad=False)  # changes of light
    contrast = _mean(batch.trust * (own - _mean(batch.trust * own)).square()).sqrt() + 0.02
    return _mean(batch.trust * difference.abs() / contrast).flatten()


def roughness(field: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) RMS slopes and (N,) RMS curvatures, from cell to cell."""
    across, down = (field.diff(dim=axis) * VIEW_SIZE for axis in (3, 2))

    def rms(*parts: Tensor) -> Tensor:
        return (sum(part.square().mean((1, 2, 3)) for part in parts) + torch.tensor(1e-6)).sqrt()

    return rms(across, down), rms(across.diff(dim=3), down.diff(dim=2))


def reconstruction(field: Tensor, batch: Batch, located: bool) -> dict[str, Tensor]:
    """The losses that Stages I and III share, named as in RECONSTRUCTION_WEIGHTS."""
    error, (slope, curvature) = flow_error(field, batch, located), roughness(field)
    return {
        "flow": length(error, batch.trust),
        "pixels": pixel_error(error, batch),
        "slope": slope,
        "curvature": curvature,
    }


@torch.no_grad()
def refine_step(bases: Tensor, step: Tensor, batch: Batch, located: bool, used: Tensor | None = None) -> Tensor:
    """The latent step near the encoder's that explains the flow best, by least squares.

    The encoder sees one frame at a time, so it misses small changes, and cannot tell how far a round object has turned.
    `used` (N, latents) is 0 for latents that must stay out of it.
    """
    with full_precision(bases.device):
        count, latents = step.shape
        flow, trust = F.avg_pool2d(batch.flow, 2), F.avg_pool2d(batch.trust, 2)
        flow = without_framing(flow, trust) if located else flow
        cells = cell_centres(flow.shape[-1], flow.device)
        framing = torch.cat([torch.eye(2, device=flow.device)[..., None, None].expand(-1, *cells.shape), cells[None]])
        columns = torch.cat([bases, (framing * located).expand(count, *framing.shape), flow[:, None]], 1)
        columns = columns.mul_(trust[:, None].sqrt() * (VIEW_SIZE / flow.shape[-1])).flatten(2)
        gram = columns @ columns.mT
        ridge = RIDGE * (1 + gram[:, -1:, -1])  # a large motion has a less exact flow
        prior = F.pad(step.float(), (0, len(framing)))
        if used is not None:
            keep = F.pad(used, (0, len(framing) + 1), value=1.0)
            gram, prior = gram * keep[:, None] * keep[..., None], prior * keep[:, :-1]
        normal = gram[:, :-1, :-1] + ridge[..., None] * torch.eye(prior.shape[1], device=flow.device)
        return torch.linalg.solve_ex(normal, gram[:, :-1, -1] + ridge * prior).result[:, :latents]
