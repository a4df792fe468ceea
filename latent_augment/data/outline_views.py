"""Examples for the outline: outlined objects in their own scenery, before other scenery, or beside one another."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.config import ModelConfig
from latent_augment.data.locator_views import random_angle
from latent_augment.data.records import Records, Sampler
from latent_augment.data.tiles import cut, placement, rotation, shrink
from latent_augment.footage.track import Track, evenly

SIZE, REACH = 160, 2.0  # pixels across a record, and its side in windows
MOST_RECORDS = 4000
CUTOUT = np.dtype([("colour", np.uint8, (SIZE, SIZE, 4))])  # the last channel is the mask


def outlined_frames(tracks: Sequence[Track]) -> list[tuple[Track, int]]:
    """The frames that have an outline of their own. Rough ones count only if there are no others."""
    drawn = [(track, n, outline) for track in tracks for n in range(len(track)) if (outline := track.own_outline(n))]
    drawn = [frame for frame in drawn if not frame[2].is_rough] or drawn
    return [drawn[at][:2] for at in evenly(len(drawn), MOST_RECORDS)]


def build_cutouts(path: Path, frames: Sequence[tuple[Track, int]], config: ModelConfig, progress: bool) -> Records:
    def record(frame: tuple[Track, int]) -> list[tuple[str, tuple]]:
        track, n = frame
        place, mask = placement(track.boxes[n], config.context), track.outlines[n].mask
        angle = track.headings[n] if np.isfinite(track.headings[n]) else _long_axis(mask)
        place[:2, :2] = REACH * place[0, 0] * rotation(angle if config.any_heading else 0)
        return [(track.group if len(track) > 1 else track.name, (cut(np.dstack([track.frame(n), mask]), place, SIZE),))]

    return Records.build(path, CUTOUT, frames, record, progress)


def _long_axis(mask: NDArray) -> float:
    moments = cv2.moments(mask, binaryImage=True)
    return math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2


def compose_cutouts(
    cutouts: Sampler, scenery: Sampler, count: int, size: int, config: ModelConfig, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """(count, size, size, 4) views with their masks, and the (count,) angles by which the objects are turned."""
    views, angles = np.empty((count, size, size, 4), np.uint8), np.empty(count, np.float32)
    records, extent = cutouts(count, rng)["colour"], config.view_size / config.context  # an object's, in the view
    pieces = zip(records, scenery(count, rng)["colour"], rng.random((count, 5)), strict=True)
    for n, (record, backdrop, (pasted, cropped, coarse, swapped, grey)) in enumerate(pieces):
        angles[n] = angle = random_angle(config.any_heading, rng)
        zoom, shift = REACH * config.view_size / SIZE * math.exp(rng.normal(0, 0.13)), rng.normal(0, 0.06 * extent, 2)
        view = _draw(record, size, zoom, angle, shift, rng)
        if pasted < 0.4:
            behind = _draw(backdrop, size, size / len(backdrop) * 2 ** rng.uniform(0, 1.2), angle, 0, rng)
        elif pasted < 0.65:  # another individual, in its own scenery, to one side
            aside = rotation(angle + rng.normal(0, 0.35))[:, 0] * rng.choice([-1, 1]) * rng.uniform(1.0, 2.2)
            behind = _draw(records[n - 1], size, zoom * rng.uniform(0.6, 1.1), angle, aside * extent, rng)
        if pasted < 0.65:
            alpha = view[..., 3] / np.float32(255)
            colours = (cv2.convertScaleAbs(part[..., :3], alpha=rng.uniform(0.35, 1.1)) for part in (view, behind))
            view[..., :3] = cv2.blendLinear(next(colours), next(colours), alpha, 1 - alpha)
        if cropped < 0.35:
            top, bottom, left, right = np.maximum(size / 2 - extent * rng.uniform(0.4, 1.3, 4), 0).astype(int)
            inner = view[top : size - bottom, left : size - right]
            view = cv2.copyMakeBorder(inner, top, bottom, left, right, cv2.BORDER_REPLICATE)
        if coarse < 0.15:  # a small picture, enlarged
            view = shrink(view, int(size * rng.uniform(0.5, 1)))
            view = cv2.resize(view, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
        views[n] = cv2.cvtColor(view, cv2.COLOR_RGBA2BGRA) if swapped < 0.25 else view
        if grey < 0.2:
            views[n, ..., :3] = cv2.cvtColor(view, cv2.COLOR_RGBA2GRAY)[..., None]
    return views, angles


def _draw(
    tile: NDArray, size: int, zoom: float, angle: float, shift: NDArray | int, rng: np.random.Generator
) -> NDArray:
    """The tile about the view's middle, mirrored and stretched at random."""
    aspect = math.exp(rng.normal(0, 0.06))
    linear = zoom * rotation(angle) * [aspect if rng.random() < 0.5 else -aspect, 1 / aspect]
    matrix = np.c_[linear, (size - 1) / 2 + shift - linear.sum(1) * (len(tile) - 1) / 2]
    return cv2.warpAffine(tile, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
