"""The default recipe: a latent step becomes an invertible warp of the picture's own pixels."""

import numpy as np
import torch
from torch import Tensor

from latent_augment.arrays import CPU, Array, as_tensor
from latent_augment.config import FIELD_SIZE, GENERATOR_NOISE, VIEW_SIZE, WIDTHS, ModelConfig
from latent_augment.model import Model, Moves
from latent_augment.stages.encoder import Encoder
from latent_augment.stages.field import invert, without_folds
from latent_augment.stages.generator import Generator
from latent_augment.views import point_samples, to_views
from latent_augment.warp import Warp


class WarpModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config.latents, WIDTHS[config.widths])
        self.generator = Generator(config.latents, WIDTHS[config.widths])

    def warp(self, images: Tensor, windows: Array, moves: Moves) -> Warp:
        device, shape = self.device, (*windows.shape[:2], 2, FIELD_SIZE, FIELD_SIZE)
        fields = np.zeros(shape, np.float32) if device == CPU else windows.new_zeros(shape)
        for chosen, owners, flat_windows, (motion, steps, noise) in self._objects(windows, moves):
            samples = point_samples(images, owners, flat_windows, VIEW_SIZE)
            matrices = self.operators.step_matrices(motion, steps, device)
            fields.reshape(-1, *shape[2:])[chosen] = self._run("mover", self, samples, matrices, noise)
        return Warp(as_tensor(windows), as_tensor(fields))

    def forward(self, samples: Tensor, step_matrices: Tensor, noise: Tensor) -> Tensor:
        """The paper's prediction (section 2.4): encode, apply A^k, generate. Gives backward fields without folds."""
        latent, features = self.encoder(to_views(samples))
        own, residual = noise.split([GENERATOR_NOISE, noise.shape[1] - GENERATOR_NOISE], 1)
        step = latent_step(step_matrices, latent, residual)
        return without_folds(invert(self.generator(self.generator.shape(features), step, own)))


def latent_step(step_matrices: Tensor, latent: Tensor, residual: Tensor) -> Tensor:
    """A^k d - d for each latent d, with standard normal noise for the residual."""
    state = torch.cat([latent, torch.ones_like(latent[:, :1]), residual], 1)
    return (step_matrices @ state[..., None])[..., 0]
