"""The three stages as the paper has them (`--recipe paper`). It names no losses: these are L1 and a GAN's."""

import copy
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from latent_augment.config import GENERATOR_NOISE
from latent_augment.recipes.paper import PaperModel
from latent_augment.stages.discriminator import view_discriminator
from latent_augment.stages.operator import OperatorBank
from latent_augment.stages.paper_nets import DISCRIMINATOR_WIDTHS
from latent_augment.training.examples import Examples
from latent_augment.training.regression import Total, bounded, fit_operator, logarithm, residual_root
from latent_augment.training.stage import Stage
from latent_augment.views import full_range

RIDGE = 1e-3  # only enough to make the normal equations solvable
MIN_DECAY = 1e-6


def colour_views(records: NDArray[np.void], device: torch.device) -> Tensor:
    """COLOUR records -> (frames, N, 3, 64, 64) from 0 to 1, mirrored at random."""
    views = torch.from_numpy(records["views"].copy()).to(device).permute(1, 0, 4, 2, 3).float()
    views = torch.where(torch.rand(len(records), 1, 1, 1, device=device) < 0.5, views, views.flip(-1))
    return full_range(views)[0]


class PaperEncoderStage(Stage):
    """Section 2.1: an autoencoder of stills, against a discriminator of its outputs."""

    weights: ClassVar = {"pixels": 1.0, "realism": 0.005, "discriminator": 1.0}
    learning_rate = 2e-3
    cpu_batch_size = 24
    unit = "views"

    def __init__(self, model: PaperModel, examples: Examples) -> None:
        super().__init__()
        self.encoder, self.generator = model.encoder, model.generator
        self.discriminator = view_discriminator(3, DISCRIMINATOR_WIDTHS)
        self.records = (examples.stills or examples.pairs).sampler()

    def batch(self, rng: np.random.Generator) -> Tensor:
        return colour_views(self.records(self.batch_size, rng), self.device)

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        return self._judge(self.generator(self.encoder(batch[0])), batch[0])

    def _judge(self, drawn: Tensor, real: Tensor) -> dict[str, Tensor]:
        discriminator, realism = self.discriminator(real - 0.5, drawn - 0.5)
        return {"pixels": F.l1_loss(drawn.float(), real), "realism": realism, "discriminator": discriminator}


class PaperGeneratorStage(PaperEncoderStage):
    """Section 2.3: a GAN from A [d; 1] and noise to the later frame. It starts from Stage I's decoder."""

    learning_rate = 1e-3
    unit = "pairs"

    def __init__(self, model: PaperModel, examples: Examples) -> None:
        super().__init__(model, examples)
        self.encoder = copy.deepcopy(model.encoder).requires_grad_(False)
        self.register_buffer("operator", torch.from_numpy(model.operators.power(0, 1.0)).float())
        self.records = examples.pairs.sampler()

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        latent = F.pad(self.encoder(batch[0]), (0, 1), value=1.0) @ self.get_buffer("operator").T
        noise = torch.randn(len(latent), GENERATOR_NOISE, device=self.device)
        return self._judge(self.generator(latent, noise), batch[1])


@torch.no_grad()
def fit_single_operator(model: PaperModel, examples: Examples, total: Total) -> OperatorBank:
    """Section 2.2: one A for all the pairs."""
    chunks = (examples.pairs[start : start + 64].read() for start in range(0, len(examples.pairs), 64))
    encoded = [torch.stack([model.encoder(views) for views in colour_views(chunk, model.device)]) for chunk in chunks]
    latent, target = torch.cat(encoded, 1).cpu().double()
    weight = torch.ones(len(latent), dtype=torch.float64)
    operator = fit_operator(latent, target, weight, RIDGE, total)
    residual = residual_root(operator, latent, target, weight, total)
    centre = total(latent.sum(0)) / total(weight.sum())
    return OperatorBank(bounded(logarithm(operator), centre, MIN_DECAY)[None].numpy(), residual[None].numpy())
