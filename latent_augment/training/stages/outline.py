"""Teaching the outliner the outlines that the footage, the labels or a teacher gave."""

from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.data.examples import Examples
from latent_augment.data.lighting import relight
from latent_augment.data.outline_views import compose_cutouts
from latent_augment.geometry.devices import send
from latent_augment.model.base import Model
from latent_augment.training.stages.base import Stage


class OutlineStage(Stage):
    weights: ClassVar = {"outline": 1.0, "heading": 0.15}
    learning_rate, cpu_batch_size, unit = 6e-3, 28, "views"

    def __init__(self, model: Model, examples: Examples) -> None:
        super().__init__(model.config)
        assert model.outliner and examples.cutouts and examples.without_object
        self.outliner, self.samplers = model.outliner, (examples.cutouts.sampler(), examples.without_object.sampler())
        self.few = examples.few_individuals

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Views of the window that moves, or fewer of the wider one in which scenery is replaced."""
        size = int(rng.choice([self.config.view_size, self.config.wide_view_size]))
        count = self.batch_size * self.config.view_size**2 // size**2
        composed = compose_cutouts(*self.samplers, count, size, self.config, self.few, rng)
        views, streaks, angles = (send(torch.from_numpy(part), self.device) for part in composed)
        views, masks = (views.permute(0, 3, 1, 2) / 255).split([3, 1], 1)
        weights = 1 - F.avg_pool2d(streaks[:, None] / 255, 2)  # or it would take fences for objects
        return relight(views), F.avg_pool2d(masks, 2), weights, angles * (1 + self.config.any_heading)

    def losses(self, batch: tuple[Tensor, ...]) -> dict[str, Tensor]:
        views, masks, weights, angles = batch
        logits, heading = self.outliner.look(views)
        miss = heading - torch.stack([angles.cos(), angles.sin()], 1)
        return {
            "outline": F.binary_cross_entropy_with_logits(logits, masks, weights),
            "heading": (miss.square().sum(1) + 1e-3).sqrt(),
        }
