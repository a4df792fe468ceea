"""What users' pipelines do to a picture before the transform gets it. The locator and the outline learn to bear it."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.tiles import rotation, shrink

UPRIGHT_SPREAD, ROLLED_SHARE, FURTHEST_ROLL = 0.17, 0.3, 1.15  # angles in radians


def random_angle(any_heading: bool, rng: np.random.Generator) -> float:
    """By which an object is turned: mostly a little, but also as far as an earlier augmentation may have."""
    if any_heading:
        return rng.uniform(-np.pi, np.pi)
    return rng.uniform(-FURTHEST_ROLL, FURTHEST_ROLL) if rng.random() < ROLLED_SHARE else rng.normal(0, UPRIGHT_SPREAD)


def similarity(zoom: float, angle: float, origin: NDArray, to: NDArray | float, rng: np.random.Generator) -> NDArray:
    """The 2 x 3 map that takes `origin` to `to`, mirrored and stretched at random."""
    aspect = math.exp(rng.normal(0, 0.07))
    linear = zoom * rotation(angle) * [aspect if rng.random() < 0.5 else -aspect, 1 / aspect]
    return np.column_stack([linear, to - linear @ origin])


def without_margins(view: NDArray, top: int, bottom: int, left: int, right: int) -> NDArray:
    """A square view of a picture that ends so far inside it, and whose edge repeats."""
    inner = view[top : len(view) - bottom, left : len(view) - right]
    return cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)


def coarsened(view: NDArray, size: int, rng: np.random.Generator) -> NDArray:
    """A square view as if of a picture with fewer than `size` pixels across."""
    small = shrink(view, int(size * rng.uniform(0.5, 1)))
    return cv2.resize(small, view.shape[:2], interpolation=cv2.INTER_NEAREST_EXACT)
