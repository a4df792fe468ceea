"""The default recipe: a latent step becomes an invertible warp of the picture's own pixels."""

from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.fast.arrays import as_array, library
from latent_augment.geometry.fields import fade, finished, times, turned
from latent_augment.geometry.views import to_colour_views, to_views
from latent_augment.geometry.warp import Warp
from latent_augment.model.base import Model
from latent_augment.stages.encoder import Encoder
from latent_augment.stages.generator import Generator


class WarpModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder, self.generator = Encoder(config), Generator(config)

    def nets(self) -> dict[str, tuple[nn.Module, int, int]]:
        numbers = 2 + self.noise_size + self.config.field_size**2
        return super().nets() | {"motion": (self, self.config.view_size, numbers)}

    def edit(self, images: Tensor, windows: Tensor, moves: Tensor, outlines: Tensor | None = None) -> Warp:
        size, cells = self.config.view_size, self.config.field_size
        numbers = as_array(moves)
        xp, shape = library(numbers), (*numbers.shape[:2], cells**2)
        if outlines is None:
            given = xp.full(shape, -1, dtype=numbers.dtype, device=numbers.device)
        else:
            given = as_array(outlines).reshape(shape)
        numbers = xp.concatenate([numbers, given], 2)
        fields = self._run_slots("motion", size, images, as_array(windows), numbers, (2, cells, cells))
        return Warp(windows, fields, size=tuple(images.shape[2:]))

    def forward(self, samples: Tensor, numbers: Tensor) -> Tensor:
        """The paper's prediction (section 2.4): encode, apply A^k, generate. Gives backward fields without folds.

        `numbers` are the moves and then an outline's cells, which are below 0 if the model is to use its own.
        """
        cells, views = self.config.field_size, to_views(samples)
        moves, given = numbers.split([2 + self.noise_size, cells**2], 1)
        given = given.view(-1, 1, cells, cells)
        if self.outliner is None:
            return finished(self._predict(views, moves), given.abs())
        logits, heading = self.outliner.look(to_colour_views(samples))
        rotations = self.outliner.rotations(heading)
        upright = self._predict(turned(views, rotations), moves)
        forward = times(rotations, turned(upright, rotations.transpose(1, 2)))
        forward = forward * fade(cells, views.device).sign()
        return finished(forward, given.where(given >= 0, self.outliner.moving_part(logits)))

    def _predict(self, views: Tensor, moves: Tensor) -> Tensor:
        motion, steps, noise, residual = self._split(moves)
        latent, features = self.encoder(views)
        return self.generator(self.generator.response(features), self.operators(latent, motion, steps, residual), noise)
