"""Finding objects in pictures of any size with the locator: a glance, then a closer search where that is not enough."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from latent_augment.config import ModelConfig
from latent_augment.geometry.devices import CPU, constant, send, worth_doing
from latent_augment.stages.locator import CANDIDATES, SIZES, best_distinct, ranked

MAX_OBJECTS_ON_GPU = 4  # where every slot costs time, used or not
OBVIOUS_SCORE, OBVIOUS_SHARE = 0.85, 0.36  # an object this sure, and this large in the picture, ends the search
REACH, ROOM = 0.8, 0.2  # Beyond so many of its sizes, this share of the picture's longer side may hold another.
CANDIDATE_SCORE, FURTHER_SCORE = 0.1, 0.7  # the latter is the least for objects besides the best

# (the picture of each window, windows, view size) -> the locator's candidates for each window
Look = Callable[[Tensor, Tensor, int], Tensor]


def find_objects(shape: torch.Size, look: Look, config: ModelConfig, device: torch.device) -> Tensor:
    """In (B, C, H, W) pictures, the (B, K, 7) candidates of the locator that are objects, best first, then zeros."""
    pictures, whole = _whole_pictures(shape, device)
    if config.smallest:
        look = functools.partial(_without_small, look, config.smallest * max(shape[2:]))
    views, sides, further = config.locator_views, shape[:1:-1], max(config.threshold, FURTHER_SCORE)
    found, sure = look(pictures, whole, views[0]), max(config.threshold, OBVIOUS_SCORE)
    # The commonest case needs none of the rest.
    if found.is_cpu and all(
        _is_obvious(best, sides, sure) and other[0] <= further for best, other in found[:, :2].tolist()
    ):
        return found[:, :1]
    found, slots = best_distinct(found), CANDIDATES if found.is_cpu else MAX_OBJECTS_ON_GPU
    unclear = ~_is_obvious(found[:, 0].unbind(1), sides, sure)
    closer = found.clone()
    if len(rows := worth_doing(unclear)):
        if max(sides) > 1.5 * views[0] and config.smallest * views[0] < SIZES[0]:
            closer[rows] = best_distinct(torch.cat([found[rows], look(rows, whole[rows], views[1])], 1))
        closer = _confirmed(look, views[0], closer[:, :slots] * unclear[:, None, None])
    found = torch.where(unclear[:, None, None], closer[:, :slots], found[:, :slots])
    accepted = torch.cat([found[:, :1, :1] > config.threshold, found[:, 1:, :1] > further], 1)
    return found.where(accepted, 0)[:, : accepted.sum(1).max() if found.is_cpu else slots]


def _without_small(look: Look, least: float, *where: Any) -> Tensor:
    candidates = look(*where)
    return ranked(candidates * (candidates[..., 3:4] >= least), candidates.shape[1])


def _is_obvious(candidate: Sequence[Any], sides: Sequence[int], sure: float) -> Any:
    """Whether it is sure and large, and leaves no room for a small one. Its parts are numbers or tensors."""
    score, x, y, size = candidate[:4]
    reach = REACH * size + ROOM * max(sides)
    fills = (x < reach) & (y < reach) & (sides[0] - x < reach) & (sides[1] - y < reach)
    return (score > sure) & (size >= OBVIOUS_SHARE * max(sides)) & fills


@constant
def _whole_pictures(shape: torch.Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """The pictures' numbers, and the window that holds each one whole."""
    count, _, height, width = shape
    side = max(height, width)
    whole = torch.tensor([[(width - side) / 2, (height - side) / 2, side]] * count, dtype=torch.float32, device=CPU)
    return torch.arange(count, device=device), send(whole, device)


def _confirmed(look: Look, view: int, candidates: Tensor) -> Tensor:
    """(B, K, 7) candidates as the locator sees them when each fills half of a view."""
    flat, confirmed = candidates.flatten(0, 1), torch.zeros_like(candidates).flatten(0, 1)
    if len(likely := worth_doing(flat[:, 0] > CANDIDATE_SCORE)):
        score, centre, size, _ = flat[likely].split([1, 2, 1, 3], -1)
        seen = look(likely // candidates.shape[1], torch.cat([centre - size, 2 * size], -1), view)
        same = (seen[..., 1:3] - centre[:, None]).abs().amax(-1) < 0.35 * size
        same &= (seen[..., 3] > 0.6 * size) & (score > CANDIDATE_SCORE)
        confirmed[likely] = ranked(seen * same[..., None], 1)[:, 0]
    return best_distinct(confirmed.view_as(candidates))
