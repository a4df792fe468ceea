"""The draw: one seed for each picture, from which every object's motion, steps and noise follow.

A seed says the same whatever the host, the device, the rest of the batch or the number of slots.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from latent_augment.model import Moves

Draw = Sequence[int | None]  # None marks a picture that the coin skips.

SEED_BITS = 53  # Exact in JSON, and in a float64.
SEED_LIMIT = 2**SEED_BITS


def flip_coins(entropy: Iterable[int], p: float, stream: tuple[int, ...]) -> list[int | None]:
    """A draw from uniform integers below `SEED_LIMIT`. Different streams get different draws from the same ones."""
    scrambler = hash(stream) | 1  # Odd, so multiplying permutes the integers. Every process hashes integers alike.
    threshold = p * SEED_LIMIT
    return [seed if (seed := bits * scrambler % SEED_LIMIT) < threshold else None for bits in entropy]


def expand_seeds(
    seeds: Sequence[int], slots: int, motions: Sequence[int], steps: tuple[float, float], noise_size: int
) -> Moves:
    """For each slot of each picture: one of `motions`, steps uniform in their range, and standard normal noise."""
    per_slot = 2 + 2 * noise_size
    uniform = _uniforms(seeds, slots * per_slot).reshape(len(seeds), slots, per_slot)
    radius, angle = uniform[..., 2::2], uniform[..., 3::2]
    return Moves(
        motion=np.array(motions)[(uniform[..., 0] * len(motions)).astype(np.intp)],
        steps=steps[0] + (steps[1] - steps[0]) * uniform[..., 1],
        noise=np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle),
    )


def _uniforms(seeds: Sequence[int], count: int) -> NDArray[np.float64]:
    """(seeds, count) numbers in [0, 1) by SplitMix64, since NumPy's generators take only one seed at a time."""
    state = np.array(seeds, np.uint64)[:, None] + np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return ((state ^ (state >> 31)) >> (64 - SEED_BITS)) / SEED_LIMIT
