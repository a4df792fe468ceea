"""The default recipe: a latent step becomes an invertible warp of the picture's own pixels."""

import numpy as np
from torch import Tensor

from latent_augment.arrays import CPU, as_tensor
from latent_augment.config import FIELD_SIZE, GENERATOR_NOISE, VIEW_SIZE, ModelConfig
from latent_augment.model import Model, Moves
from latent_augment.stages.encoder import Encoder
from latent_augment.stages.field import invert, without_folds
from latent_augment.stages.generator import Generator
from latent_augment.views import point_samples, to_views
from latent_augment.warp import Warp


class WarpModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config.latents)
        self.generator = Generator(config.latents)

    def warp(self, images: Tensor, boxes: Tensor, moves: Moves) -> Warp:
        windows, device = self._windows(boxes), self.device
        shape = (*boxes.shape[:2], 2, FIELD_SIZE, FIELD_SIZE)
        fields = np.zeros(shape, np.float32) if device == CPU else windows.new_zeros(shape)
        for chosen, owners, flat_windows, (motion, steps, noise) in self._objects(windows, moves):
            fields.reshape(-1, *shape[2:])[chosen] = self._run(
                "mover",
                self,
                point_samples(images, owners, flat_windows, VIEW_SIZE),
                self.operators.step_matrices(motion, steps, noise[:, GENERATOR_NOISE:]).astype(np.float32),
                noise[:, :GENERATOR_NOISE].astype(np.float32),
            )
        return Warp(as_tensor(windows), as_tensor(fields))

    def forward(self, samples: Tensor, step_matrices: Tensor, noise: Tensor) -> Tensor:
        """The paper's prediction (section 2.4): encode, apply A^k, generate. Gives backward fields without folds."""
        latent, features = self.encoder(to_views(samples))
        step = (step_matrices[..., :-1] @ latent[..., None])[..., 0] + step_matrices[..., -1]
        return without_folds(invert(self.generator(self.generator.shape(features), step, noise)))
