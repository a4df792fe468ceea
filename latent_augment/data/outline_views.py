"""Examples for the outline: outlined objects in their own scenery, before other scenery, or beside one another."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.config import ModelConfig
from latent_augment.data.distortions import coarsened, random_angle, similarity, without_margins
from latent_augment.data.records import Records, Sampler
from latent_augment.data.tiles import cut, placement, rotation
from latent_augment.footage.track import Track, evenly

SIZE, REACH = 160, 2.0  # pixels across a record, and its side in windows
MOST_RECORDS = 4000
COATED = {False: 0.3, True: 0.6}  # shares of the views, by whether the footage shows few individuals
ROOM = 1.6  # A wide view spans so many typical outlines, since a locator errs.
# The last channel is the mask. Beyond its picture, an object that touches the edge becomes a streak.
CUTOUT = np.dtype([("colour", np.uint8, (SIZE, SIZE, 4)), ("streak", np.uint8, (SIZE, SIZE))])


def outlined_frames(tracks: Sequence[Track]) -> list[tuple[Track, int]]:
    """The frames that have an outline of their own. Rough ones count only if there are no others."""
    drawn = [(track, n, outline) for track in tracks for n in range(len(track)) if (outline := track.own_outline(n))]
    drawn = [frame for frame in drawn if not frame[2].is_rough] or drawn
    return [drawn[at][:2] for at in evenly(len(drawn), MOST_RECORDS)]


def outline_reach(frames: Sequence[tuple[Track, int]], config: ModelConfig) -> float:
    """The `outline_reach` for these outlines. The smaller it is, the finer their edges."""
    extents = []
    for track, n in (frames[at] for at in evenly(len(frames), 64)):
        (half, _, x), (_, _, y), _ = placement(track.boxes[n], config.context)
        left, top, width, height = cv2.boundingRect(track.outlines[n].mask)
        extents.append(max(x - left, y - top, left + width - x, top + height - y) / half)
    return round(float(np.clip(ROOM * np.median(extents), 1, config.wide_view_size / config.view_size)), 2)


def build_cutouts(path: Path, frames: Sequence[tuple[Track, int]], config: ModelConfig, progress: bool) -> Records:
    def record(frame: tuple[Track, int]) -> list[tuple[str, tuple]]:
        track, n = frame
        place, mask = placement(track.boxes[n], config.context), track.outlines[n].mask
        angle = track.headings[n] if np.isfinite(track.headings[n]) else _long_axis(mask)
        place[:2, :2] = REACH * place[0, 0] * rotation(angle if config.any_heading else 0)
        tile, inside = cut(np.dstack([track.frame(n), mask]), place, SIZE), np.ones_like(mask)
        inside = cv2.dilate(cut(inside, place, SIZE, cv2.BORDER_CONSTANT), np.ones((7, 7), np.uint8))
        return [(track.group if len(track) > 1 else track.name, (tile, tile[..., 3] * (inside == 0)))]

    return Records.build(path, CUTOUT, frames, record, progress)


def _long_axis(mask: NDArray) -> float:
    moments = cv2.moments(mask, binaryImage=True)
    return math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2


def compose_cutouts(
    cutouts: Sampler, scenery: Sampler, count: int, size: int, config: ModelConfig, few: bool, rng: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """(count, size, size, 4) views with their masks, the streaks in them, and the angles by which they are turned.

    `few` says that the individuals are too few to show all the coats of their class.
    """
    views, streaks = np.empty((count, size, size, 4), np.uint8), np.empty((count, size, size), np.uint8)
    records, backdrops, angles = cutouts(count, rng), scenery(count, rng)["colour"], np.empty(count, np.float32)
    window = size / config.windows_across(size)
    extent = window / config.context  # an object's, in the view
    for n, (coated, pasted, cropped, coarse, swapped, grey) in enumerate(rng.random((count, 6))):
        angles[n] = angle = random_angle(config.any_heading, rng)
        zoom, shift = REACH * window / SIZE * math.exp(rng.normal(0, 0.13)), rng.normal(0, 0.06 * extent, 2)
        matrix = _placed(SIZE, size, zoom, angle, shift, rng)
        view, streaks[n] = _draw(records[n]["colour"], matrix, size), _draw(records[n]["streak"], matrix, size)
        colours, alpha = cv2.cvtColor(view, cv2.COLOR_RGBA2RGB), view[..., 3] / np.float32(255)
        if coated < COATED[few]:
            pattern = _backdrop(backdrops[n - 1], size, rng.uniform(-np.pi, np.pi), rng)
            colours = _coated(colours, alpha if few else alpha * _beyond_the_box(size, extent), pattern, rng)
        if pasted < 0.4:
            behind = _backdrop(backdrops[n], size, angle, rng)
        elif pasted < 0.65:  # another individual, in its own scenery, to one side
            aside = rotation(angle + rng.normal(0, 0.35))[:, 0] * rng.choice([-1, 1]) * rng.uniform(1.0, 2.2)
            matrix = _placed(SIZE, size, zoom * rng.uniform(0.6, 1.1), angle, aside * extent, rng)
            behind = cv2.cvtColor(_draw(records[n - 1]["colour"], matrix, size), cv2.COLOR_RGBA2RGB)
        if pasted < 0.65:
            dimmed = (cv2.convertScaleAbs(part, alpha=rng.uniform(0.35, 1.1)) for part in (colours, behind))
            colours = cv2.blendLinear(next(dimmed), next(dimmed), alpha, 1 - alpha)
        cv2.mixChannels([colours], [view], [0, 0, 1, 1, 2, 2])
        if cropped < 0.35:
            margins = np.maximum(size / 2 - extent * rng.uniform(0.4, 1.3, 4), 0).astype(int)
            view, streaks[n] = without_margins(view, *margins), without_margins(streaks[n], *margins)
        if coarse < 0.15:
            view = coarsened(view, size, rng)
        views[n] = cv2.cvtColor(view, cv2.COLOR_RGBA2BGRA) if swapped < 0.25 else view
        if grey < 0.2:
            views[n, ..., :3] = cv2.cvtColor(view, cv2.COLOR_RGBA2GRAY)[..., None]
    return views, streaks, angles


def _coated(colours: NDArray, share: NDArray, pattern: NDArray, rng: np.random.Generator) -> NDArray:
    """Another colour and pattern for a share of each pixel. Its shading stays."""
    contrast, strength, shade = rng.uniform([0.5, 0, 25], [1.2, 0.7, 210])
    coat = cv2.addWeighted(colours, contrast, pattern, strength, 0, dtype=cv2.CV_32F)
    shift = shade + rng.normal(0, 14, 4) - cv2.mean(coat, (share > 0.5).view(np.uint8))
    return cv2.blendLinear(cv2.add(coat, shift, dtype=cv2.CV_8U), colours, share, 1 - share)


@functools.lru_cache(2)
def _beyond_the_box(size: int, extent: float) -> NDArray:
    """Rises from 0 to 1 around the object's own box. What lies there, such as clothes, varies most."""
    away = np.hypot(*np.indices((size, size)) - (size - 1) / 2) / extent
    return (5 * (away - 0.6)).clip(0, 1).astype(np.float32)


def _backdrop(tile: NDArray, size: int, angle: float, rng: np.random.Generator) -> NDArray:
    return _draw(tile, _placed(len(tile), size, size / len(tile) * 2 ** rng.uniform(0, 1.2), angle, 0, rng), size)


def _placed(
    length: int, size: int, zoom: float, angle: float, shift: NDArray | int, rng: np.random.Generator
) -> NDArray:
    """The map that puts a tile of that length about a view's middle."""
    return similarity(zoom, angle, np.full(2, (length - 1) / 2), (size - 1) / 2 + shift, rng)


def _draw(tile: NDArray, matrix: NDArray, size: int) -> NDArray:
    return cv2.warpAffine(tile, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
