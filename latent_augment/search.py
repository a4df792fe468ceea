"""Finding objects in pictures of any size with the locator: a glance, then a closer search where that is not enough."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from latent_augment.arrays import CPU, Array, as_tensor, namespace, on_device
from latent_augment.config import VIEW_SIZE
from latent_augment.stages.locator import best_distinct, ranked

MAX_OBJECTS = 4  # slots for each picture on a GPU, where counting them would stall the device
MAX_OBJECTS_ON_CPU = 16
SEARCH_SIZE = 192  # view pixels across the closer search
OBVIOUS_SCORE, OBVIOUS_SHARE = 0.85, 0.36  # an object this sure, and this large in the picture, ends the search
CANDIDATE_SCORE = 0.1
ACCEPTED_SCORE = 0.7

# (pictures, the picture of each window, windows, view size) -> the locator's candidates for each window
Look = Callable[[Tensor, Array, Array, int], Array]


def find_objects(images: Tensor, look: Look, device: torch.device) -> Array:
    """(B, C, H, W) pictures -> (B, K, 3) objects as x, y and size, best first, with zeros in the empty slots."""
    count, _, height, width = images.shape
    pictures, whole = _whole_pictures(count, height, width, device)
    glance, least = look(images, pictures, whole, VIEW_SIZE), OBVIOUS_SHARE * max(height, width)
    if device == CPU:
        two_best = glance[:, :2].tolist()
        unclear = [row for row, (best, _) in enumerate(two_best) if not _is_obvious(best[0], best[3], least)]
        if not unclear and all(second[0] <= ACCEPTED_SCORE for _, second in two_best):
            return glance[:, :1, 1:]
        found: Array = best_distinct(torch.from_numpy(glance)).numpy()
        if unclear:
            rows = (torch.from_numpy(part[unclear]) for part in (pictures, whole, found))
            found[unclear] = _search(images, look, MAX_OBJECTS_ON_CPU, *rows).numpy()
        found = found[:, : (found[..., 0] > ACCEPTED_SCORE).sum(1).max()]
    else:
        found = best_distinct(glance)
        closer = _search(images, look, MAX_OBJECTS, pictures, whole, found)
        found = torch.where(_is_obvious(found[:, :1, :1], found[:, :1, 3:], least), found[:, :MAX_OBJECTS], closer)
    return namespace(found).where(found[..., :1] > ACCEPTED_SCORE, found[..., 1:], 0)


def _is_obvious(score: Any, size: Any, least_size: float) -> Any:
    return (score >= OBVIOUS_SCORE) & (size >= least_size)


@functools.lru_cache(64)
def _whole_pictures(count: int, height: int, width: int, device: torch.device) -> tuple[Array, Array]:
    """The pictures' numbers, and the window that holds each one whole."""
    side = max(height, width)
    whole = np.array([[(width - side) / 2, (height - side) / 2, side]] * count, np.float32)
    return on_device(np.arange(count), device), on_device(whole, device)


def _search(images: Tensor, look: Look, slots: int, pictures: Tensor, whole: Tensor, glance: Tensor) -> Tensor:
    """Add small candidates to those of the glance, then judge each one again from close up."""
    candidates = glance
    if max(images.shape[2:]) > 1.5 * VIEW_SIZE:
        small = as_tensor(look(images, pictures, whole, SEARCH_SIZE))
        candidates = best_distinct(torch.cat([glance, small], 1))
    candidates = candidates[:, :slots].flatten(0, 1)
    owners = pictures[:, None].expand(-1, slots).flatten()
    if candidates.is_cpu:
        confirmed, likely = torch.zeros_like(candidates), candidates[:, 0] > CANDIDATE_SCORE
        if likely.any():
            confirmed[likely] = _confirm(images, look, owners[likely], candidates[likely])
    else:
        confirmed = _confirm(images, look, owners, candidates)
    return best_distinct(confirmed.unflatten(0, (-1, slots)))


def _confirm(images: Tensor, look: Look, owners: Tensor, candidates: Tensor) -> Tensor:
    """(N, 4) candidates as the locator sees them when each fills half of a view."""
    score, centre, size = candidates.split([1, 2, 1], -1)
    seen = as_tensor(look(images, owners, torch.cat([centre - size, 2 * size], -1), VIEW_SIZE))
    same = (seen[..., 1:3] - centre[:, None]).abs().amax(-1) < 0.35 * size
    same &= (seen[..., 3] > 0.6 * size) & (score > CANDIDATE_SCORE)
    return ranked(seen * same[..., None], 1)[:, 0]
