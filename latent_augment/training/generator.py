"""Stage III: the generator learns its noise input, and to keep the operators' draws looking like real frames."""

import copy
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.arrays import as_tensor
from latent_augment.config import GENERATOR_NOISE, VIEW_SIZE
from latent_augment.recipes.warp import WarpModel, latent_step
from latent_augment.stages.discriminator import view_discriminator
from latent_augment.stages.field import cell_centres, invert, sample, shortening
from latent_augment.training import losses
from latent_augment.training.batches import Batch, pair_batch, partners
from latent_augment.training.examples import Examples
from latent_augment.training.stage import Stage

STEPS = (1.0, 6.0)  # of the draws that the discriminator judges
NATURAL_SHORTENING = 0.55


class GeneratorStage(Stage):
    weights: ClassVar = {
        **losses.RECONSTRUCTION_WEIGHTS,
        "strain": 20.0,
        "realism": 0.03,
        "discriminator": 1.0,
    }
    learning_rate = 1e-3
    cpu_batch_size = 12

    def __init__(self, model: WarpModel, examples: Examples) -> None:
        super().__init__()
        self.generator, self.operators, self.located = model.generator, model.operators, model.config.has_locator
        self.discriminator = view_discriminator(1)
        # Stage I's nets stay as they were, so that a step keeps the meaning which Stage II fitted.
        self.encoder = copy.deepcopy(model.encoder).requires_grad_(False)
        self.decoder = copy.deepcopy(model.generator).requires_grad_(False)
        self.pairs = examples.pairs.sampler()
        if not self.generator.noise_gains.requires_grad_().any():
            nn.init.normal_(self.generator.noise_gains, std=0.03)

    def batch(self, rng: np.random.Generator) -> tuple[Batch, Tensor]:
        count, bank = self.batch_size, self.operators
        motion, steps = rng.integers(len(bank), size=2 * count), rng.uniform(*STEPS, 2 * count)
        pairs = pair_batch(self.pairs(count, rng), self.located, self.device)
        return pairs, as_tensor(bank.step_matrices(motion, steps, self.device))

    def losses(self, batch: tuple[Batch, Tensor]) -> dict[str, Tensor]:
        pairs, matrices = batch
        with torch.no_grad():
            latent, features = self.encoder(pairs.views)
            bases = self.decoder.bases(self.decoder.shape(features))
            step = losses.refine_step(bases, partners(latent) - latent, pairs, self.located)
        shape = self.generator.shape(features)
        noise = torch.randn(2, len(step), GENERATOR_NOISE, device=self.device)

        # Only the better of two opposite noises is scored, which teaches the noise to span what is uncertain.
        with torch.no_grad():
            errors = (
                losses.flow_error(self.generator(shape, step, n), pairs, self.located) for n in (noise[0], -noise[0])
            )
            sign = torch.where(torch.lt(*(losses.length(error, pairs.trust) for error in errors)), 1, -1)
        field = self.generator(shape, step, sign[:, None] * noise[0])

        residual = torch.randn(len(step), self.operators.residuals.shape[-1], device=self.device)
        drawn = self.generator(shape, latent_step(matrices, latent, residual), noise[1])
        backward = invert(drawn)
        # Real views are resampled too, or blur alone would give the generated ones away.
        cells = cell_centres(VIEW_SIZE, self.device)
        cells = cells + torch.rand(len(step), 2, 1, 1, device=self.device) * (2 / VIEW_SIZE)
        fake = sample(pairs.views, cells + 2 * F.interpolate(backward, VIEW_SIZE, mode="bilinear"))
        discriminator, realism = self.discriminator(sample(pairs.views, cells), fake)
        return {
            **losses.reconstruction(field, pairs, self.located),
            "strain": (shortening(drawn) - NATURAL_SHORTENING).relu().square(),
            "realism": realism,
            "discriminator": discriminator,
        }
