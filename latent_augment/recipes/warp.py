"""The default recipe: a latent step becomes an invertible warp of the picture's own pixels."""

import torch
from torch import Tensor

from latent_augment.config import FIELD_SIZE, GENERATOR_NOISE, VIEW_SIZE, ModelConfig
from latent_augment.model import Model, Moves
from latent_augment.stages.encoder import Encoder
from latent_augment.stages.field import invert, without_folds
from latent_augment.stages.generator import Generator
from latent_augment.views import to_views, windows_around
from latent_augment.warp import Warp


class WarpModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config.latents)
        self.generator = Generator(config.latents)

    def warp(self, images: Tensor, boxes: Tensor, moves: Moves) -> Warp:
        count, slots, _ = boxes.shape
        with self._inference():
            windows = windows_around(boxes.to(self.device, torch.float32), self.config.context)
            fields = torch.zeros(count * slots, 2, FIELD_SIZE, FIELD_SIZE, dtype=torch.float32, device=self.device)
            for chosen, owners, flat_windows, (motion, steps, noise) in self._objects(windows, moves):
                matrices = self.operators.step_matrices(motion, steps, noise[:, GENERATOR_NOISE:])
                fields[chosen] = self.compiled.get("mover", self)(
                    self._samples(images, owners, flat_windows, VIEW_SIZE),
                    self._tensor(matrices),
                    self._tensor(noise[:, :GENERATOR_NOISE]),
                )
            return Warp(windows, fields.unflatten(0, (count, slots)))

    def forward(self, samples: Tensor, step_matrices: Tensor, noise: Tensor) -> Tensor:
        """The paper's prediction (section 2.4): encode, apply A^k, generate. Gives backward fields without folds."""
        latent, features = self.encoder(to_views(samples))
        step = (step_matrices[..., :-1] @ latent[..., None])[..., 0] + step_matrices[..., -1]
        return without_folds(invert(self.generator(self.generator.shape(features), step, noise)))
