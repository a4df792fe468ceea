"""How well a field reconstructs the partner frame, and how natural it is."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.data.batches import Batch
from latent_augment.data.field_errors import UNITS, flow_error, framing_fields, length, pixel_error, without_framing
from latent_augment.geometry.devices import full_precision
from latent_augment.stages.generator import Generator

RIDGE = 0.005
RECONSTRUCTION_WEIGHTS = {"flow": 1.0, "pixels": 6.0, "slope": 0.2, "curvature": 0.25, "scenery": 0.5}


def roughness(field: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) RMS slopes and (N,) RMS curvatures, from cell to cell."""
    across, down = (field.diff(dim=axis) * UNITS for axis in (3, 2))

    def rms(*parts: Tensor) -> Tensor:
        return (sum(part.square().mean((1, 2, 3)) for part in parts) + torch.tensor(1e-6)).sqrt()

    return rms(across, down), rms(across.diff(dim=3), down.diff(dim=2))


def reconstruction(field: Tensor, batch: Batch) -> dict[str, Tensor]:
    """The losses that Stages I and III share, named as in RECONSTRUCTION_WEIGHTS."""
    error, (slope, curvature) = flow_error(field, batch), roughness(field)
    flow, pixels = length(error, batch.trust), pixel_error(error, batch)
    return {
        "flow": flow,
        "pixels": pixels,
        "slope": slope,
        "curvature": curvature,
        "scenery": length(field, batch.scenery),
    }


@torch.no_grad()
def refine_step(
    generator: Generator, response: Tensor, step: Tensor, batch: Batch, used: Tensor | None = None
) -> Tensor:
    """The latent step near the encoder's that explains the flow best, by least squares.

    The encoder sees one frame at a time, so it misses small changes, and cannot tell how far a round object has turned.
    `used` (N, latents) is 0 for latents that must stay out of it.
    """
    bases, rest = generator.bases(response, step)
    with full_precision(bases.device):
        count, latents = step.shape
        flow, trust = (F.avg_pool2d(part, part.shape[-1] // bases.shape[-1]) for part in (batch.flow, batch.trust))
        flow, framing = without_framing(flow - rest, trust, batch), framing_fields(batch, flow.shape[-1])
        columns = torch.cat([bases, framing.expand(count, *framing.shape), flow[:, None]], 1)
        columns = columns.mul_(trust[:, None].sqrt() * (UNITS / flow.shape[-1])).flatten(2)
        gram = columns @ columns.mT
        ridge = RIDGE * (1 + gram[:, -1:, -1])  # a large motion has a less exact flow
        prior = F.pad(step.float(), (0, len(framing)))
        if used is not None:
            keep = F.pad(used, (0, len(framing) + 1), value=1.0)
            gram, prior = gram * keep[:, None] * keep[..., None], prior * keep[:, :-1]
        normal = gram[:, :-1, :-1] + ridge[..., None] * torch.eye(prior.shape[1], device=flow.device)
        return torch.linalg.solve_ex(normal, gram[:, :-1, -1] + ridge * prior).result[:, :latents]
