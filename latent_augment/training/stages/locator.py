"""Teaching the locator where the objects are, and what is not one."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.data.examples import Examples
from latent_augment.data.lighting import relight, uniform
from latent_augment.data.locator_views import compose_views
from latent_augment.geometry.devices import send
from latent_augment.geometry.fields import cell_centres
from latent_augment.model.base import Model
from latent_augment.stages.locator import SIZES, STRIDE
from latent_augment.training.stages.base import Stage

ZOOM_SHARES = {1: 0.75, 2: 0.25}  # of batches. Some have large views, since in a small one every cell sees the edge.
ROUND, USES = 128, 4  # iterations that share a stock of views, and how often they show each view on average


class LocatorStage(Stage):
    weights: ClassVar = {"presence": 1.0, "box": 2.0}
    learning_rate, cpu_batch_size, unit = 6e-3, 48, "views"

    def __init__(self, model: Model, examples: Examples) -> None:
        super().__init__(model.config)
        assert model.locator and examples.with_object and examples.without_object
        self.locator, self.samplers = model.locator, (examples.with_object.sampler(), examples.without_object.sampler())
        self.negatives = examples.few_individuals

    def batches(self, first: int, seeded: Callable[..., np.random.Generator]) -> Iterator[tuple[Tensor, Tensor]]:
        """Composing a view costs as much as learning from it, so each round of iterations draws on one stock."""
        stock = functools.lru_cache(1)(lambda round_: self._stock(seeded(f"round {round_}")))
        for iteration in itertools.count(first):
            yield self._pick(stock(iteration // ROUND), seeded(iteration))

    def _stock(self, rng: np.random.Generator) -> dict[int, tuple[Tensor, Tensor]]:
        """Views and their objects, by zoom."""
        stock = {}
        for zoom, share in ZOOM_SHARES.items():
            count = round(share * ROUND / USES * self.batch_size / zoom**2)
            size = zoom * self.config.locator_views[0]
            views, objects = compose_views(*self.samplers, count, size, self.config.any_heading, rng, self.negatives)
            stock[zoom] = (
                send(torch.from_numpy(views[:, None]), self.device),
                send(torch.from_numpy(objects), self.device),
            )
        return stock

    def _pick(self, stock: dict[int, tuple[Tensor, Tensor]], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        zoom = int(rng.choice(list(ZOOM_SHARES), p=list(ZOOM_SHARES.values())))
        rows = torch.randperm(len(stock[zoom][0]), device=self.device)[: self.batch_size // zoom**2]
        views, objects = (part.index_select(0, rows) for part in stock[zoom])
        if rng.random() < 0.5:
            views, objects[..., 0] = views.flip(-1), views.shape[-1] - objects[..., 0]
        # A view is standardised as a whole, so far parts of a wide scene shift and flatten an object's tones.
        views, gain = relight(views / 255), 1 - 0.7 * uniform(views, -0.5, 1).relu().square()
        return gain * views + uniform(views, -1.4, 1.4) * (1 - gain**2).sqrt(), objects

    def losses(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        views, objects = batch
        logit, centre, log_size = self.locator.cells(views)
        true_centre, true_size = objects[..., None, None].split([2, 1], 2)
        cells = (cell_centres(logit.shape[-1], views.device) + 1) * (views.shape[-1] / 2)
        away = (cells - true_centre).abs().amax(2, keepdim=True)
        core = (0.14 * true_size).clamp(min=0.5 * STRIDE)

        # Only a scene's first object is sure to be in the view. Cells near any object are left free.
        size = true_size[:, 0]
        positive = ((away[:, 0] <= core[:, 0]) & (size > 0) & (size <= SIZES[1])).float()
        positive = positive / positive.sum((2, 3), keepdim=True).clamp(min=1)
        negative = ~((away < 2 * core) & (true_size > 0)).any(1)
        hardness = logit.detach().sigmoid()
        presence = positive * F.softplus(-logit) + 2 * negative * hardness * F.softplus(logit)
        size = size.clamp(min=1)
        box = ((centre - true_centre[:, 0]).abs() / size).sum(1, keepdim=True) + (log_size - size.log()).abs()
        return {"presence": presence.sum() / self.batch_size, "box": (positive * box).sum() / self.batch_size}
