"""The three stages as the paper has them (`--recipe paper`). It names no losses: these are L1 and a GAN's."""

import copy
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from latent_augment.data.examples import Examples
from latent_augment.geometry.devices import send
from latent_augment.geometry.views import full_range
from latent_augment.model.drawing import PaperModel
from latent_augment.stages.discriminator import view_discriminator
from latent_augment.stages.operator import OperatorBank
from latent_augment.training.stages.base import Stage
from latent_augment.training.stages.regression import Total, bounded, fit_operator, logarithm, residual_root

RIDGE = 1e-3  # only enough to make the normal equations solvable
MIN_DECAY = 1e-6


def colour_views(records: NDArray[np.void], mirrored: bool, device: torch.device) -> Tensor:
    """COLOUR records -> (frames, N, 3, S, S) from 0 to 1, mirrored at random."""
    views = send(torch.from_numpy(records["views"].copy()), device).permute(1, 0, 4, 2, 3).float()
    views = torch.where(torch.rand(len(records), 1, 1, 1, device=device) < 1 - mirrored / 2, views, views.flip(-1))
    return full_range(views)[0]


class PaperEncoderStage(Stage):
    """Section 2.1: an autoencoder of stills, against a discriminator of its outputs."""

    weights: ClassVar = {"pixels": 1.0, "realism": 0.005, "discriminator": 1.0}
    learning_rate, cpu_batch_size, unit = 2e-3, 24, "views"

    def __init__(self, model: PaperModel, examples: Examples) -> None:
        super().__init__(model.config)
        self.encoder, self.generator = model.encoder, model.generator
        self.discriminator = view_discriminator(3, model.config.channels)
        self.records = (examples.stills or examples.pairs).sampler()

    def batch(self, rng: np.random.Generator) -> Tensor:
        return colour_views(self.records(self.batch_size, rng), self.config.mirrored, self.device)

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        return self._judge(self.generator(self.encoder(batch[0])), batch[0])

    def _judge(self, drawn: Tensor, real: Tensor) -> dict[str, Tensor]:
        discriminator, realism = self.discriminator(real - 0.5, drawn - 0.5)
        return {"pixels": F.l1_loss(drawn.float(), real), "realism": realism, "discriminator": discriminator}


class PaperGeneratorStage(PaperEncoderStage):
    """Section 2.3: a GAN from A [d; 1] and noise to the later frame. It starts from Stage I's decoder."""

    learning_rate, unit = 1e-3, "pairs"

    def __init__(self, model: PaperModel, examples: Examples) -> None:
        super().__init__(model, examples)
        self.encoder = copy.deepcopy(model.encoder).requires_grad_(False)
        self.operators, self.records = model.operators, examples.pairs.sampler()

    def losses(self, batch: Tensor) -> dict[str, Tensor]:
        latent, ones = self.encoder(batch[0]), batch.new_ones(batch.shape[1], 1)
        step = self.operators(latent, 0 * ones, ones, ones.new_zeros(len(ones), self.operators.residuals.shape[-1]))
        noise = torch.randn(len(latent), self.config.noise, device=self.device)
        return self._judge(self.generator(latent + step, noise), batch[1])


@torch.no_grad()
def fit_single_operator(
    model: PaperModel, examples: Examples, _motions: int | None, total: Total
) -> tuple[OperatorBank, list[int]]:
    """Section 2.2: one A for all the pairs."""
    chunks = (examples.pairs[start : start + 64].read() for start in range(0, len(examples.pairs), 64))
    batches = (colour_views(chunk, model.config.mirrored, model.device) for chunk in chunks)
    encoded = [torch.stack([model.encoder(views) for views in batch]) for batch in batches]
    latent, target = torch.cat(encoded, 1).cpu().double()
    weight = torch.ones(len(latent), dtype=torch.float64)
    operator = fit_operator(latent, target, weight, RIDGE, total)
    residual = residual_root(operator, latent, target, weight, total)
    centre = total(latent.sum(0)) / total(weight.sum())
    return OperatorBank(bounded(logarithm(operator), centre, MIN_DECAY)[None], residual[None]), [1]
