"""What the loop asks of a stage."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from latent_augment.config import ModelConfig


class Stage(nn.Module):
    """The nets that learn together, with their data and losses."""

    weights: ClassVar[dict[str, float]]  # of the losses, by name
    learning_rate: ClassVar[float]
    cpu_batch_size: ClassVar[int]
    unit: ClassVar[str] = "pairs"  # what a batch counts
    batch: Callable[[np.random.Generator], Any]
    losses: Callable[[Any], dict[str, Tensor]]  # of a batch, by name

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def batch_size(self) -> int:
        return self.cpu_batch_size * (1 if self.device.type == "cpu" else 4)

    def train(self, mode: bool = True) -> Self:
        """Frozen nets keep their batch statistics too."""
        self.training = mode
        for net in self.children():
            net.train(mode and any(weight.requires_grad for weight in net.parameters()))
        return self

    def batches(self, first: int, seeded: Callable[..., np.random.Generator]) -> Iterator[Any]:
        """The batches from iteration `first` on. All that is random follows from `seeded`, so a resumed run repeats."""
        return (self.batch(seeded(iteration)) for iteration in itertools.count(first))

    def forward(self, get_batch: Callable[[], Any]) -> dict[str, Tensor]:
        """Each loss's mean. The batch comes in a function, where mixed precision cannot round its geometry."""
        batch, kind = get_batch(), self.device.type
        # Autocast's cache would keep a weight's cast from under `no_grad`, and that weight would never train.
        with torch.autocast(kind, enabled=torch.is_autocast_enabled(kind), cache_enabled=False):
            return {name: loss.mean() for name, loss in self.losses(batch).items()}
