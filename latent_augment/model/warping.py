"""The default recipe: a latent step becomes an invertible warp of the picture's own pixels."""

import functools

import torch
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.geometry.devices import constant
from latent_augment.geometry.fields import invert, without_folds
from latent_augment.geometry.views import to_views
from latent_augment.geometry.warp import Warp
from latent_augment.model.base import Model
from latent_augment.stages.encoder import Encoder
from latent_augment.stages.generator import Generator


class WarpModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder, self.generator = Encoder(config), Generator(config)

    def nets(self) -> dict[str, tuple[nn.Module, int, int]]:
        return super().nets() | {"motion": (self, self.config.view_size, 2 + self.noise_size)}

    def edit(self, images: Tensor, windows: Tensor, moves: Tensor) -> Warp:
        (count, slots, _), cells = windows.shape, self.config.field_size
        flat, moves = windows.flatten(0, 1), moves.flatten(0, 1)
        run = functools.partial(self._run, "motion", self.config.view_size, images)
        if not flat.is_cpu or (slots and all(side for *_, side in flat.tolist())):
            fields = run(_owners(count, slots, flat.device), flat, moves)
        else:  # A CPU can see which slots are empty, and spares itself those.
            fields = flat.new_zeros(count * slots, 2, cells, cells)
            if len(used := flat[:, 2].nonzero()[:, 0]):
                fields[used] = run(used // slots, flat[used], moves[used])
        return Warp(windows, fields.view(count, slots, 2, cells, cells), size=tuple(images.shape[2:]))

    def forward(self, samples: Tensor, moves: Tensor) -> Tensor:
        """The paper's prediction (section 2.4): encode, apply A^k, generate. Gives backward fields without folds."""
        motion, steps, noise, residual = self._split(moves)
        latent, features = self.encoder(to_views(samples))
        step = self.operators(latent, motion, steps, residual)
        return without_folds(invert(self.generator(self.generator.response(features), step, noise)))


@constant
def _owners(count: int, slots: int, device: torch.device) -> Tensor:
    return torch.arange(count * slots, device=device) // slots
