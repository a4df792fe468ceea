"""The draw: one seed for each picture, from which every object's motion, steps and noise follow.

A seed says the same whatever the host, the device, the rest of the batch or the number of slots.
"""

import functools
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from latent_augment.geometry.devices import send

Draw = Sequence[int | None]  # None marks a picture that the coin skips.

SEED_BITS = 53  # Exact in JSON, and in a float64.
SEED_LIMIT = 2**SEED_BITS
_GOLDEN = np.array(0x9E3779B97F4A7C15, np.uint64)
_MIXES = [tuple(np.array(mix, np.uint64)) for mix in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))]


class Moves(NamedTuple):
    """What to do with each of K objects in each of B pictures."""

    motion: NDArray[np.integer]  # (B, K), indexing `Model.motions`
    steps: NDArray[np.floating]  # (B, K)
    noise: NDArray[np.float32]  # (B, K, Model.noise_size), standard normal

    def to(self, device: torch.device) -> torch.Tensor:
        """Side by side, as a model takes them."""
        parts = self.motion[..., None], self.steps[..., None], self.noise
        return send(torch.from_numpy(np.concatenate(parts, -1, dtype=np.float32)), device)


def flip_coins(entropy: Iterable[int], p: float, stream: tuple[int, ...]) -> list[int | None]:
    """A draw from uniform integers below `SEED_LIMIT`. Different streams get different draws from the same ones."""
    scrambler = hash(stream) | 1  # Odd, so multiplying permutes the integers. Every process hashes integers alike.
    threshold = p * SEED_LIMIT
    return [seed if (seed := bits * scrambler % SEED_LIMIT) < threshold else None for bits in entropy]


def expand_seeds(
    seeds: Sequence[int], slots: int, motions: Sequence[int], steps: tuple[float, float], skew: float, noise_size: int
) -> Moves:
    """For each slot of each picture: one of `motions`, steps in their range, and standard normal noise.

    The steps lie at the `skew`-th power of a uniform share of the range.
    """
    per_slot = 2 + noise_size
    numbers = _random_numbers(seeds, slots * per_slot).reshape(len(seeds), slots, per_slot)
    motion, share = np.array(motions)[numbers[..., 0] % len(motions)], numbers[..., 1] / 0xFFFF
    return Moves(
        motion, steps[0] + (steps[1] - steps[0]) * share**skew, _normal_quantiles().take(numbers[..., 2:] >> 4)
    )


def scenery_numbers(seeds: Sequence[int]) -> NDArray[np.floating]:
    """(seeds, 10) uniform numbers from 0 to 1 that owe nothing to the moves. The first is the scenery's own coin."""
    return _random_numbers([seed + SEED_LIMIT for seed in seeds], 10) / 2**16


def _random_numbers(seeds: Sequence[int], count: int) -> NDArray[np.uint16]:
    """(seeds, count) uniform 16-bit numbers by SplitMix64, since NumPy's generators take only one seed at a time."""
    state = np.array(seeds, np.uint64)[:, None] + np.arange(1, -(-count // 4) + 1, dtype=np.uint64) * _GOLDEN
    for shift, factor in _MIXES:
        state = (state ^ (state >> shift)) * factor
    return (state ^ (state >> 31)).view(np.uint16)[:, :count]


@functools.cache
def _normal_quantiles() -> NDArray[np.float32]:
    """The middles of 2^12 equally likely ranges."""
    return np.array([*map(NormalDist().inv_cdf, ((np.arange(2**12) + 0.5) / 2**12).tolist())], np.float32)
