"""Batches of views for Stages I to III, framed and lit at random."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from latent_augment.config import FIELD_SIZE, VIEW_SIZE
from latent_augment.stages.field import cell_centres, sample
from latent_augment.training.jitter import relight, uniform


class Framing(NamedTuple):
    """For each view, the affine map from it to its tile, both running from -1 to 1."""

    linear: Tensor  # (N, 2, 2)
    shift: Tensor  # (N, 2, 1, 1)

    @classmethod
    def random(cls, pairs: int, amount: float, device: torch.device) -> "Framing":
        """Views n and n + pairs share a mirror, a turn and a shape, so that they differ only in what really moved."""
        angle, aspect, shear = (
            amount * torch.randn(3, pairs, device=device) * torch.tensor([[0.13], [0.05], [0.03]], device=device)
        )
        mirror = torch.randint(2, (pairs,), device=device) * 2 - 1
        across, down = mirror * aspect.exp(), (-aspect).exp()
        linear = torch.stack(
            [across * angle.cos(), down * (shear - angle.sin()), across * angle.sin(), down * angle.cos()], 1
        )
        zoom = (0.11 * amount * torch.randn(2 * pairs, 1, device=device)).exp()
        shift = 0.055 * amount * torch.randn(2 * pairs, 2, 1, 1, device=device)
        return cls((linear.repeat(2, 1) * zoom).view(-1, 2, 2), shift)

    def to_tile(self, positions: Tensor) -> Tensor:
        return _times(self.linear, positions) + self.shift

    def grid(self, size: int) -> Tensor:
        return self.to_tile(cell_centres(size, self.shift.device)[None])

    def vectors_from_tile(self, vectors: Tensor) -> Tensor:
        return _times(torch.linalg.inv(self.linear), vectors)


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return torch.addcmul(matrices[..., :1, None] * vectors[:, :1], matrices[..., 1:, None], vectors[:, 1:])


class Batch(NamedTuple):
    """2N views, of which n and n + N are a pair."""

    views: Tensor  # (2N, 1, 64, 64), as the nets take them
    tiles: Tensor  # (2N, 1, H, W) from 0 to 1, as filmed
    framing: Framing
    flow: Tensor  # (2N, 2, G, G) from each view to its partner's tile, in view sides
    trust: Tensor  # (2N, 1, G, G) with a mean of 1


def partners(values: Tensor) -> Tensor:
    return values.roll(len(values) // 2, 0)


def pair_batch(records: NDArray[np.void], located: bool, device: torch.device) -> Batch:
    """PAIR records, framed at random."""
    return framed_batch(records, Framing.random(len(records), _amount(located), device), change_scene=located)


def framed_batch(records: NDArray[np.void], framing: Framing, change_scene: bool = False) -> Batch:
    device = framing.shift.device

    def both(name: str) -> Tensor:
        return torch.from_numpy(np.concatenate([records[name][:, 0], records[name][:, 1]])).to(device).float()

    tiles = both("tiles")[:, None] / 255
    cells = framing.grid(FIELD_SIZE)
    flow, trust = sample(torch.cat([both("flows"), both("trust")[:, None]], 1), cells).split([2, 1], 1)
    trust = (trust + 1e-3) * (cells.abs().amax(1, keepdim=True) < 1)
    trust = trust / trust.mean((2, 3), keepdim=True)
    return Batch(_views(tiles, framing, change_scene), tiles, framing, framing.vectors_from_tile(flow), trust)


def still_views(records: NDArray[np.void], located: bool, device: torch.device) -> tuple[Tensor, Framing]:
    """Two views of each STILL record."""
    tiles = torch.from_numpy(records["tiles"].copy()).to(device).repeat(2, 1, 1)[:, None] / 255
    framing = Framing.random(len(records), _amount(located), device)
    return _views(tiles, framing, located), framing


def _amount(located: bool) -> float:
    return 1.0 if located else 0.5  # there is no locator's error to allow for


def _views(tiles: Tensor, framing: Framing, change_scene: bool) -> Tensor:
    grid = cell_centres(VIEW_SIZE, tiles.device)[None]
    if not change_scene:
        return relight(sample(tiles, framing.to_tile(grid)))
    # A third of the views come from tight crops, whose edges repeat, and half get another view's scenery.
    edges = torch.rand(2, len(tiles), 2, 1, 1, device=tiles.device) * 0.4 + 0.4 + (uniform(tiles, 0, 3) > 1)
    grid = grid.clamp(-edges[0], edges[1])
    views = sample(tiles, framing.to_tile(grid))
    outside = ((grid[:, :1].square() + 0.7 * grid[:, 1:].square()).sqrt() - uniform(views, 0.6, 0.9)).mul(8).clamp(0, 1)
    scenery = sample(tiles.roll(1, 0), 0.5 * grid.flip(1) + uniform(views, -0.5, 0.5))
    return relight(views.lerp(scenery, outside * (uniform(views, 0, 2) > 1)))
