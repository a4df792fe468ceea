"""Stage III: the generator learns its noise input, and to keep the operators' draws looking like real frames."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.data.batches import Batch, pair_batch, partners
from latent_augment.data.examples import Examples
from latent_augment.data.field_errors import flow_error, length
from latent_augment.geometry.devices import send
from latent_augment.geometry.fields import cell_centres, finished, sample, shortening
from latent_augment.model.warping import WarpModel
from latent_augment.stages.discriminator import view_discriminator
from latent_augment.training.stages.base import Stage
from latent_augment.training.stages.losses import RECONSTRUCTION_WEIGHTS, reconstruction, refine_step

STEPS = (1.0, 6.0)  # of the draws that the discriminator judges
NATURAL_SHORTENING = 0.55


class GeneratorStage(Stage):
    weights = RECONSTRUCTION_WEIGHTS | {"depth": 1.0, "strain": 20.0, "realism": 0.03, "discriminator": 1.0}
    learning_rate, cpu_batch_size = 1e-3, 12

    def __init__(self, model: WarpModel, examples: Examples) -> None:
        super().__init__(model.config)
        self.generator, self.operators, self.discriminator = model.generator, model.operators, view_discriminator(1)
        # Stage I's nets stay as they were, so that a step keeps the meaning which Stage II fitted.
        self.encoder = copy.deepcopy(model.encoder).requires_grad_(False)
        self.decoder = copy.deepcopy(model.generator).requires_grad_(False)
        self.outliner = model.outliner and copy.deepcopy(model.outliner).requires_grad_(False)
        self.pairs = examples.pairs.sampler()
        if not self.generator.noise_gains.requires_grad_().any():
            nn.init.normal_(self.generator.noise_gains, std=0.03)

    def batch(self, rng: np.random.Generator) -> tuple[Batch, Tensor]:
        count, motions = self.batch_size, len(self.operators.logarithms)
        draws = torch.tensor(np.c_[rng.integers(motions, size=2 * count), rng.uniform(*STEPS, 2 * count)]).float()
        return pair_batch(self.pairs(count, rng), self.config, self.device), send(draws, self.device)

    def losses(self, batch: tuple[Batch, Tensor]) -> dict[str, Tensor]:
        pairs, draws = batch
        latent, features = self.encoder(pairs.views)
        earlier = self.decoder.response(features)
        step = refine_step(self.decoder, earlier, partners(latent) - latent, pairs)
        response = self.generator.response(features)
        noise, other_noise = torch.randn(2, len(step), self.config.noise, device=self.device)

        # Only the better of two opposite noises is scored, which teaches the noise to span what is uncertain.
        with torch.no_grad():
            fields = (self.generator(response, step, signed) for signed in (noise, -noise))
            errors = [length(flow_error(field, pairs), pairs.trust) for field in fields]
        result = reconstruction(self.generator(response, step, noise.where(torch.lt(*errors)[:, None], -noise)), pairs)
        if self.config.rigid:  # The depth stays too, or the flow would flatten it.
            drift = self.generator.depth(response) - self.decoder.depth(earlier)
            result["depth"] = length(drift, pairs.trust)

        residual = torch.randn(len(step), self.operators.residuals.shape[-1], device=self.device)
        drawn = self.generator(response, self.operators(latent, *draws.split(1, 1), residual), other_noise)
        result["strain"] = (shortening(drawn) - NATURAL_SHORTENING).relu().square()
        # Real views are resampled too, or blur alone would give the generated ones away.
        size = self.config.view_size
        cells = cell_centres(size, self.device) + torch.rand(len(step), 2, 1, 1, device=self.device) * (2 / size)
        backward = finished(drawn, self._outlines(pairs.views))
        fake = sample(pairs.views, cells + 2 * F.interpolate(backward, size, mode="bilinear"))
        result["discriminator"], result["realism"] = self.discriminator(sample(pairs.views, cells), fake)
        return result

    def _outlines(self, views: Tensor) -> Tensor:
        """Those of the transform, so that the discriminator judges the picture that a user gets."""
        if self.outliner is None:
            return views.new_ones(1, 1, self.config.field_size, self.config.field_size)
        return self.outliner.moving_part(self.outliner.look(views.expand(-1, 3, -1, -1))[0])
