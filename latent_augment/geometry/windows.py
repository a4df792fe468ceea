"""The square around an object that moves: (left, top, side) in whole pixels. It may stick out of the picture."""

import torch
from torch import Tensor

from latent_augment.fast.arrays import Array, library

MAX_COORDINATE = 2.0**22  # beyond it, float32 cannot place a window to a pixel
MIN_MARGIN = 1.25  # a window is at least this many times its box's longer side
SLACK = 0.075  # of a window's side: one whose object strays no further stays put, so a locator's jitter does not show
REACH = 1.5  # of a window's side: an object further than this from where it was expected is another one


def windows_around(boxes: Tensor, context: float) -> Tensor:
    """(..., 4) xyxy boxes -> (..., 3) windows. A box without an area gives zeros."""
    low, high = boxes.where(boxes.abs() < MAX_COORDINATE, torch.nan).split(2, -1)
    extent = torch.where(high > low, high - low, 0)
    area = extent.prod(-1, keepdim=True)
    side = torch.maximum(context * area.sqrt(), MIN_MARGIN * extent.amax(-1, keepdim=True))
    return windows_at((low + high) / 2, side).where(area > 0, 0)


def windows_at(centres: Array, sides: Array) -> Array:
    """(..., 2) centres and (..., 1) sides -> (..., 3) windows."""
    xp = library(centres)
    return xp.concatenate([(centres - (sides := xp.ceil(sides)) / 2).round(), sides], -1)


def key_frames(windows: Tensor) -> Tensor:
    """For (B, T, K, 3) windows, the (B,) frames that decide the motion: of those with most objects, the middlemost."""
    frames = windows.shape[1]
    from_middle = (torch.arange(frames, device=windows.device) - frames // 2).abs()
    return ((windows[..., 2] > 0).sum(2) * frames - from_middle).argmax(1)


def follow_objects(found: Tensor, keys: Tensor) -> Tensor:
    """(B, T, K, 3) windows, in any order in each frame -> those of the key frames' objects in every frame."""
    clips, frames = torch.arange(len(found), device=found.device), found.shape[1]
    found = torch.cat([found[..., :2] + found[..., 2:] / 2, found[..., 2:]], -1)  # centre and side
    start = found[clips, keys]
    paths = start[:, None].repeat(1, frames, 1, 1)
    for direction in (1, -1):
        here, speed = start, torch.zeros_like(start)
        for step in range(1, frames):
            frame = (wanted := keys + direction * step).clamp(0, frames - 1)
            here = _nearest(here + speed, found[clips, frame]).where((frame == wanted)[:, None, None], here)
            paths[clips, frame] = here
            speed = torch.nn.functional.pad((here - start)[..., :2] / step, (0, 1))
    start = start[:, None]
    jitter = SLACK / 2 * start[..., 2:]
    paths[:, 1:-1] += ((paths[:, :-2] + paths[:, 2:]) / 4 - paths[:, 1:-1] / 2).clamp(-jitter, jitter)
    travels = (paths - start)[..., :2].abs().amax((1, 3), keepdim=True) > SLACK * start[..., 2:]
    return windows_at(*paths.where(travels, start).split(2, -1))


def _nearest(expected: Tensor, seen: Tensor) -> Tensor:
    """For each of (B, K, 3) expected objects, the nearest one seen. One that is not seen goes on as expected."""
    distances = (expected[:, :, None] - seen[:, None]).abs().amax(-1).where(seen[:, None, :, 2] > 0, torch.inf)
    distance, nearest = distances.min(2, keepdim=True)
    mutual = distance <= distances.amin(1)[..., None].gather(1, nearest)
    return seen.gather(1, nearest.expand(-1, -1, 3)).where(mutual & (distance < REACH * expected[..., 2:]), expected)
