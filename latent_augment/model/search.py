"""Finding objects in pictures of any size with the locator: a glance, then a closer search where that is not enough."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from latent_augment.config import ModelConfig
from latent_augment.fast.arrays import Array, as_array, library, numbers, on_host, take
from latent_augment.geometry.devices import CPU, constant, send
from latent_augment.stages.locator import CANDIDATES, SIZES

MAX_OBJECTS_ON_GPU = 4  # where every slot costs time, used or not
OBVIOUS_SCORE, OBVIOUS_SHARE = 0.85, 0.36  # an object this sure, and this large in the picture, ends the search
REACH, ROOM = 0.8, 0.2  # Beyond so many of its sizes, this share of the picture's longer side may hold another.
FURTHER_SCORE = 0.7  # the least for objects besides the best
TINY = 23  # pixels. A smaller object would move by about one, so a search need not be close enough to see it
HOPELESS = 1 / 3  # of the threshold. Further looks confirm about one in a hundred of the candidates below it
SETTLED = (1.0, 0.95)  # the scores above which a candidate needs no second look, and no third

# (the picture of each window, windows, view size) -> the locator's candidates for each window
Look = Callable[[Array, Array, int], Array]


def find_objects(shape: torch.Size, look: Look, config: ModelConfig, device: torch.device) -> Array:
    """In (B, C, H, W) pictures, the (B, K, 7) candidates of the locator that are objects, best first, then zeros."""

    def see(owners: Array, windows: Array, size: int) -> Array:
        seen = look(owners, windows, size)
        return _ranked(seen * (seen[..., 3:4] >= config.smallest * max(sides))) if config.smallest else seen

    pictures, whole = _whole_pictures(shape, device)
    views, sides, further = config.locator_views, shape[:1:-1], max(config.threshold, FURTHER_SCORE)
    found, sure = see(pictures, whole, views[0]), max(config.threshold, OBVIOUS_SCORE)
    # The commonest case needs none of the rest.
    if on_host(found) and all(_is_obvious(a, sides, sure) and b[0] <= further for a, b in found[:, :2].tolist()):
        return found[:, :1]
    xp, slots = library(found), CANDIDATES if on_host(found) else MAX_OBJECTS_ON_GPU
    unclear = ~_is_obvious(found[:, 0].T, sides, sure)[:, None]
    rows = _worth_doing(unclear[:, 0])
    if len(rows) and max(sides) > 1.5 * views[0] and config.smallest * views[0] < SIZES[0]:
        view, closer = config.search_views[max(sides) * SIZES[0] > config.search_views[0] * TINY], xp.zeros_like(found)
        closer[rows] = see(rows, whole[rows], view)
        found = xp.concatenate([found, closer * unclear[..., None]], 1)
    found = _best_distinct(found)[:, :slots]
    for looks, settled in enumerate(SETTLED, 1):
        doubted = unclear & (found[..., 0] > HOPELESS * config.threshold) & (found[..., 0] <= settled)
        if not on_host(doubted) or doubted.any():
            found = _looked_at_again(see, views[0], found, doubted, looks)
    accepted = xp.concatenate([found[:, :1, :1] > config.threshold, found[:, 1:, :1] > further], 1)
    return xp.where(accepted, found, 0)[:, : accepted.sum(1).max() if on_host(found) else slots]


def _worth_doing(needed: Array) -> Array:
    """The places where (N,) `needed` is true. A GPU cannot count them without a stall, so there it is all N."""
    return needed.nonzero()[0] if on_host(needed) else numbers(len(needed), needed)


def _ranked(candidates: Array) -> Array:
    """The best of (N, M, 7) candidates, in order."""
    return take(candidates, (-candidates[..., 0]).argsort(1)[:, :CANDIDATES])


def _best_distinct(candidates: Array) -> Array:
    """One that overlaps a better one gets a score of 0, and goes last."""
    xp, candidates = library(candidates), _ranked(candidates)
    if on_host(candidates) and not candidates[:, 1:2, 0].any():
        return candidates
    centre, size, place = candidates[..., 1:3], candidates[..., 3:4], numbers(candidates.shape[1], candidates)
    near = abs(centre[:, :, None] - centre[:, None]) < 0.5 * xp.maximum(size[:, :, None], size[:, None])
    candidates[..., 0] *= ~(near[..., 0] & near[..., 1] & (place[:, None] > place)).any(2)
    return _ranked(candidates)


def _is_obvious(candidate: Sequence[Any], sides: Sequence[int], sure: float) -> Any:
    """Whether it is sure and large, and leaves no room for a small one. Its parts are numbers or tensors."""
    score, x, y, size = candidate[:4]
    reach = REACH * size + ROOM * max(sides)
    fills = (x < reach) & (y < reach) & (sides[0] - x < reach) & (sides[1] - y < reach)
    return (score > sure) & (size >= OBVIOUS_SHARE * max(sides)) & fills


@constant
def _whole_pictures(shape: torch.Size, device: torch.device) -> tuple[Array, Array]:
    """The pictures' numbers, and the window that holds each one whole."""
    count, _, height, width = shape
    side = max(height, width)
    whole = torch.tensor([[(width - side) / 2, (height - side) / 2, side]] * count, dtype=torch.float32, device=CPU)
    return as_array(torch.arange(count, device=device)), as_array(send(whole, device))


def _looked_at_again(see: Callable, view: int, candidates: Array, doubted: Array, looks: int) -> Array:
    """(B, K, 7) candidates, of which the (B, K) doubted ones are now as the locator sees them in half of a view.

    A score is the mean logit of all looks, which errs less than the last one alone.
    """
    xp, flat, doubted = library(candidates), candidates.reshape(-1, 7), doubted.reshape(-1, 1)
    own = flat[chosen := _worth_doing(doubted[:, 0])]
    centre, size = own[:, 1:3], own[:, 3:4]
    seen = see(chosen // candidates.shape[1], xp.concatenate([centre - size, 2 * size], 1), view)
    same = (abs(seen[..., 1:3] - centre[:, None]) < 0.35 * size[:, None]).all(2) & (seen[..., 3] > 0.6 * size)
    seen = seen * same[..., None]
    seen = take(seen, seen[..., :1].argmax(1))[:, 0]
    odds = (_odds(own[:, 0]) ** looks * _odds(seen[:, 0])) ** (1 / (looks + 1))
    seen[:, 0] = odds / (1 + odds)
    flat[chosen] = xp.where(doubted[chosen], seen, own)
    return _best_distinct(flat.reshape(candidates.shape))


def _odds(scores: Array) -> Array:
    return scores / (1 - scores).clip(1e-3)
