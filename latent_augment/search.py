"""Finding objects in pictures of any size with the locator: a glance, then a closer search where that is not enough."""

from collections.abc import Callable

import torch
from torch import Tensor

from latent_augment.config import VIEW_SIZE
from latent_augment.stages.locator import best_distinct, ranked

MAX_OBJECTS = 4  # slots for each picture on a GPU, where counting them would stall the device
MAX_OBJECTS_ON_CPU = 16
SEARCH_SIZE = 192  # view pixels across the closer search
OBVIOUS_SCORE, OBVIOUS_SHARE = 0.7, 0.36  # an object this sure, and this large in the picture, ends the search
CANDIDATE_SCORE = 0.15
ACCEPTED_SCORE = 0.5

# (pictures, the picture of each window, windows, view size) -> the locator's candidates for each window
Look = Callable[[Tensor, Tensor, Tensor, int], Tensor]


def find_objects(images: Tensor, look: Look, device: torch.device) -> Tensor:
    """(B, C, H, W) pictures -> (B, K, 4) xyxy boxes on `device`, best first, with zeros in the empty slots."""
    count, _, height, width = images.shape
    side, on_cpu = max(height, width), device.type == "cpu"
    pictures = torch.arange(count, device=device)
    whole = torch.tensor([(width - side) / 2, (height - side) / 2, side], dtype=torch.float32)
    whole = whole.to(device, non_blocking=True).expand(count, 3)

    found = look(images, pictures, whole, VIEW_SIZE)
    unclear = (found[:, 0, 0] < OBVIOUS_SCORE) | (found[:, 0, 3] < OBVIOUS_SHARE * side)
    if not on_cpu:
        closer = _search(images, look, pictures, whole, found, MAX_OBJECTS)
        found = torch.where(unclear[:, None, None], closer, ranked(found, MAX_OBJECTS))
    elif unclear.any():
        found[unclear] = _search(images, look, pictures[unclear], whole[unclear], found[unclear], MAX_OBJECTS_ON_CPU)

    if on_cpu:
        found = ranked(found, int((found[..., 0] > ACCEPTED_SCORE).sum(1).max()))
    score, centre, size = found.split([1, 2, 1], -1)
    return torch.cat([centre - size / 2, centre + size / 2], -1) * (score > ACCEPTED_SCORE)


def _search(images: Tensor, look: Look, pictures: Tensor, whole: Tensor, glance: Tensor, slots: int) -> Tensor:
    """Add small candidates to those of the glance, then judge each one again from close up."""
    candidates = glance
    if max(images.shape[2:]) > 1.5 * VIEW_SIZE:
        candidates = best_distinct(torch.cat([glance, look(images, pictures, whole, SEARCH_SIZE)], 1))
    candidates = ranked(candidates, slots).flatten(0, 1)
    owners = pictures[:, None].expand(-1, slots).flatten()
    if candidates.device.type == "cpu":
        confirmed, likely = torch.zeros_like(candidates), candidates[:, 0] > CANDIDATE_SCORE
        if likely.any():
            confirmed[likely] = _confirm(images, look, owners[likely], candidates[likely])
    else:
        confirmed = _confirm(images, look, owners, candidates)
    return ranked(best_distinct(confirmed.unflatten(0, (-1, slots))), slots)


def _confirm(images: Tensor, look: Look, owners: Tensor, candidates: Tensor) -> Tensor:
    """(N, 4) candidates as the locator sees them when each fills half of a view."""
    score, centre, size = candidates.split([1, 2, 1], -1)
    seen = look(images, owners, torch.cat([centre - size, 2 * size], -1), VIEW_SIZE)
    same = (seen[..., 1:3] - centre[:, None]).abs().amax(-1) < 0.35 * size
    same &= (seen[..., 3] > 0.6 * size) & (score > CANDIDATE_SCORE)
    return ranked(seen * same[..., None], 1)[:, 0]
