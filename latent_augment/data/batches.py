"""Batches of views for Stages I to III, framed and lit at random."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from latent_augment.config import ModelConfig
from latent_augment.data.lighting import relight, uniform
from latent_augment.geometry.devices import send
from latent_augment.geometry.fields import cell_centres, sample, times


class Framing(NamedTuple):
    """For each view, the affine map from it to its tile, both running from -1 to 1."""

    linear: Tensor  # (N, 2, 2)
    shift: Tensor  # (N, 2, 1, 1)

    @classmethod
    def random(cls, pairs: int, amount: float, config: ModelConfig, device: torch.device) -> Framing:
        """Views n and n + pairs share a mirror, a turn and a shape, so that they differ only in what really moved."""
        angle, aspect, shear = (amount * spread * torch.randn(pairs, device=device) for spread in (0.13, 0.05, 0.03))
        mirror = torch.randint(2, (pairs,), device=device) * 2 - 1 if config.mirrored else 1
        if config.any_heading:
            # An outliner lays the object along the view, either way round. Without one, it may lie at any angle.
            share = torch.rand(pairs, device=device)
            angle = angle + torch.pi * (share.round() if "outline" in config.heads else 2 * share)
        across, down = mirror * aspect.exp(), (-aspect).exp()
        linear = torch.stack(
            [across * angle.cos(), down * (shear - angle.sin()), across * angle.sin(), down * angle.cos()], 1
        )
        zoom = (0.11 * amount * torch.randn(2 * pairs, 1, device=device)).exp()
        shift = 0.055 * amount * torch.randn(2 * pairs, 2, 1, 1, device=device)
        return cls((linear.repeat(2, 1) * zoom).view(-1, 2, 2), shift)

    def to_tile(self, positions: Tensor) -> Tensor:
        return times(self.linear, positions) + self.shift

    def grid(self, size: int) -> Tensor:
        return self.lattice(*_axes(size, self.shift.device))

    def lattice(self, x: Tensor, y: Tensor) -> Tensor:
        """`to_tile` for all pairs of a row of x and a column of y, at a third of the cost."""
        return torch.addcmul(self.shift, self.linear[..., :1, None], x) + self.linear[..., 1:, None] * y

    def vectors_from_tile(self, vectors: Tensor) -> Tensor:
        return times(torch.linalg.inv_ex(self.linear).inverse, vectors)


def _axes(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    cells = cell_centres(size, device)
    return cells[0, :1], cells[1, :, :1]


class Batch(NamedTuple):
    """2N views, of which n and n + N are a pair."""

    views: Tensor  # (2N, 1, S, S), as the nets take them
    tiles: Tensor  # (2N, 1, H, W) from 0 to 1, as filmed
    framing: Framing
    flow: Tensor  # (2N, 2, G, G) from each view to its partner's tile, in view sides
    trust: Tensor  # (2N, 1, G, G) with a mean of 1
    scenery: Tensor  # (2N, 1, G, G): 1 where the view is known not to show the object
    located: bool  # whether the tiles were cut around boxes, whose errors then look like a shift and a zoom
    turned: bool = False  # whether those errors include a turn


def partners(values: Tensor) -> Tensor:
    return values.roll(len(values) // 2, 0)


def pair_batch(records: NDArray[np.void], config: ModelConfig, device: torch.device) -> Batch:
    """PAIR records, framed at random."""
    return framed_batch(records, _random_framing(len(records), config, device), config, config.has_locator)


def framed_batch(records: NDArray[np.void], framing: Framing, config: ModelConfig, new_scenery: bool = False) -> Batch:
    def both(name: str) -> Tensor:
        return send(torch.from_numpy(np.concatenate(records[name].swapaxes(0, 1))), framing.shift.device).float()

    tiles, cells = both("tiles")[:, None].div_(255), framing.grid(config.field_size)
    maps = torch.cat([both("flows"), both("trust")[:, None], both("outline")[:, None]], 1)
    flow, trust, outline = sample(maps, cells).split([2, 1, 1], 1)
    trust = (trust + 1e-3) * (cells.abs().amax(1, keepdim=True) < 1)
    views, trust = _views(tiles, framing, config.view_size, new_scenery), trust / trust.mean((2, 3), keepdim=True)
    return Batch(
        views,
        tiles,
        framing,
        framing.vectors_from_tile(flow),
        trust,
        1 - outline / 255,
        config.has_locator,
        config.any_heading,
    )


class Stills(NamedTuple):
    """2N views, of which n and n + N show one still."""

    views: Tensor
    framing: Framing
    depth: Tensor  # (2N, 1, D, D): how near each place of the tile is, in its sides and up to an offset, or NaN


def still_views(records: NDArray[np.void], config: ModelConfig, device: torch.device) -> Stills:
    """Two views of each STILL record."""
    tiles, depth = (
        send(torch.from_numpy(records[name].copy()), device).repeat(2, 1, 1)[:, None].float()
        for name in ("tiles", "depth")
    )
    framing = _random_framing(len(records), config, device)
    return Stills(_views(tiles / 255, framing, config.view_size, config.has_locator), framing, depth)


def _random_framing(pairs: int, config: ModelConfig, device: torch.device) -> Framing:
    return Framing.random(pairs, 1.0 if config.has_locator else 0.5, config, device)  # more for a locator's errors


def _views(tiles: Tensor, framing: Framing, size: int, new_scenery: bool) -> Tensor:
    if not new_scenery:
        return relight(sample(tiles, framing.grid(size)))
    # A third of the views come from tight crops, whose edges repeat, and half get another view's scenery.
    low, high = torch.rand(2, len(tiles), 2, 1, 1, device=tiles.device) * 0.4 + 0.4 + (uniform(tiles, 0, 3) > 1)
    x, y = (axis.clamp(-low[:, n, None], high[:, n, None]) for n, axis in enumerate(_axes(size, tiles.device)))
    radius = uniform(tiles, 0.6, 0.9) + 2 * (uniform(tiles, 0, 2) > 1)
    outside = (64 * x.square() + 45 * y.square()).sqrt_().sub_(8 * radius).clamp_(0, 1)
    top, left = torch.randint(max(tiles.shape[-1] - size, 0) + 1, (2,)).tolist()
    scenery = F.interpolate(tiles[..., top : top + size, left : left + size], size).roll(1, 0).mT
    return relight(sample(tiles, framing.lattice(x, y)).lerp_(scenery, outside))
