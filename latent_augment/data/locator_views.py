"""Examples for the locator: objects at random places and sizes, in their own scenery or over other scenery."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.distortions import coarsened, random_angle, similarity, without_margins
from latent_augment.data.records import Records, Sampler
from latent_augment.data.tiles import cut, outline_tile, placement, shrink
from latent_augment.footage.track import Track
from latent_augment.stages.locator import SIZES

SCENE_SIZE, OUTLINE_SIZE = 224, 112
SCENE_CONTEXT = 4.0  # object sizes across a scene
OBSCURED = 0.3  # of the objects are darkened, and nearly as many partly covered
OBJECTS = 4  # known in a scene, at most
LOG_SIZES = math.log(SIZES[0]), math.log(SIZES[1])

# Objects are x, y and size in the scene's pixels, with zeros in the empty rows.
_PLANES = [("grey", np.uint8, (SCENE_SIZE, SCENE_SIZE)), ("outline", np.uint8, (OUTLINE_SIZE, OUTLINE_SIZE))]
SCENE = np.dtype([*_PLANES, ("objects", np.float32, (OBJECTS, 3))])


def build_scenes(path: Path, tracks: Sequence[Track], limit: int, progress: bool) -> Records:
    stride = sum(map(len, tracks)) // limit + 1

    def records(track: Track) -> Iterator[tuple[str, tuple]]:
        for index in range(len(track))[min(stride, len(track)) // 2 :: stride]:
            place = placement(track.boxes[index], SCENE_CONTEXT)
            boxes = np.vstack([track.boxes[index], track.others(index)])[:OBJECTS]
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2 - place[:2, 2] + place[0, 0]
            sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
            objects = np.zeros((OBJECTS, 3))
            objects[: len(boxes)] = np.c_[centres, sizes] * SCENE_SIZE / (2 * place[0, 0])
            group = track.group if len(track) > 1 else track.name
            outline = cv2.erode(255 * outline_tile(track, index, place, OUTLINE_SIZE), np.ones((3, 3), np.uint8))
            yield group, (cut(track.grey(index), place, SCENE_SIZE), outline, objects)

    return Records.build(path, SCENE, tracks, records, progress)


def compose_views(
    scenes: Sampler,
    scenery: Sampler,
    count: int,
    size: int,
    any_heading: bool,
    rng: np.random.Generator,
    negatives: bool = False,
    obscured: float = OBSCURED,
) -> tuple:
    """(count, size, size) views, and their (count, OBJECTS, 3) objects. `negatives` swap light and dark."""
    views, objects = np.empty((count, size, size), np.uint8), np.zeros((count, OBJECTS, 3), np.float32)
    pieces = zip(scenes(count, rng), scenery(2 * count, rng).reshape(-1, 2), rng.random((count, 7)), strict=True)
    fine = 2 * size  # two samples a pixel, as in use
    for number, (scene, (backdrop, filling), chances) in enumerate(pieces):
        kind, pasted, decoyed, cropped, coarse, shaded, covered = chances
        # Some objects are too large to be found here: the locator must not take their parts for small ones.
        extent = 2 * math.exp(rng.uniform(*LOG_SIZES) if kind < 0.95 else LOG_SIZES[1] + rng.uniform(0.25, 1.1))
        centre = size + rng.uniform(-1, 1, 2) * max(size - 0.4 * extent, 0.1 * extent)
        if kind < 0.3:
            view, reach = _backdrop(backdrop, fine, rng), fine * rng.uniform(0.3, 0.5, 4)
        else:
            known, zoom = scene["objects"], extent / scene["objects"][0, 2]
            matrix = similarity(zoom, random_angle(any_heading, rng), known[0, :2], centre, rng)
            view, reach = _draw(scene["grey"], matrix, fine, cv2.BORDER_REPLICATE), extent * rng.uniform(0.45, 1.1, 4)
            objects[number] = np.column_stack([known[:, :2] @ matrix[:, :2].T + matrix[:, 2], zoom * known[:, 2]]) / 2
            if shaded < obscured:
                view = _darkened(view, centre, extent, rng)
            if covered < obscured - 0.05:
                _cover(view, _backdrop(filling, fine, rng), centre, extent, rng)
            if pasted < 0.5:
                own = cv2.convertScaleAbs(view, alpha=rng.uniform(0.3, 1.1), beta=rng.uniform(0, 30))
                own = 255 - own if negatives and rng.random() < 0.5 else own
                kept = _draw(scene["outline"], matrix * [2, 2, 1], fine, cv2.BORDER_REPLICATE) >> 7
                # Cut close, it learns not to need what lies around its box, which a hat or a crowd may hide.
                inner = _around(centre, extent * rng.uniform(0.45, 0.9 if kept.all() or pasted < 0.3 else 3, 4))
                view, objects[number, 1:] = _backdrop(backdrop, fine, rng), objects[number, 1:] * kept.all()
                np.copyto(view[inner], own[inner], where=kept[inner].view(bool))
            if cropped < 0.12:  # through the object itself
                reach[rng.integers(4)] = extent * rng.uniform(0.1, 0.45)
        if decoyed < (0.5 if kind < 0.3 else 0.07):
            _add_decoy(view, _backdrop(filling, fine, rng), centre, extent, rng)
            objects[number, 0] = 0
        if cropped < 0.36:
            rows, columns = _around(centre, reach)
            margins = rows.start, max(0, fine - rows.stop), columns.start, max(0, fine - columns.stop)
            view = without_margins(view, *margins)
        if coarse < 0.2:
            view = coarsened(view, size, rng)
        views[number] = shrink(255 - view if negatives and rng.random() < 0.25 else view, size)
    return views, objects


def _add_decoy(view: NDArray, filling: NDArray, centre: NDArray, extent: float, rng: np.random.Generator) -> None:
    """Draw a textured blob of an object's size, so that an outline alone does not pass for the object."""
    mask, axes = np.zeros_like(view), (extent * rng.uniform(0.48, 0.7, 2)).astype(int).tolist()
    cv2.ellipse(mask, centre.astype(int).tolist(), axes, 0, 0, 360, 1, -1)
    contrast = rng.random()
    cv2.convertScaleAbs(view, view, rng.uniform(0.1, 1))
    cv2.copyTo(cv2.convertScaleAbs(filling, alpha=contrast, beta=200 * (1 - contrast)), mask, view)


def _darkened(view: NDArray, centre: NDArray, extent: float, rng: np.random.Generator) -> NDArray:
    """The object with a darker coat or skin, whose highlights stay, in scenery that is as light as it was."""
    curve = np.linspace(0, 1, 256) ** rng.uniform(1.3, 3.5) * rng.uniform(130, 255) + rng.uniform(0, 25)
    x, y = (np.arange(len(view)) - centre[:, None]) / (extent * rng.uniform(0.6, 1.1, (2, 1)))
    share = np.outer(np.exp(-(y**8)), np.exp(-(x**8))).astype(np.float32)
    return cv2.blendLinear(cv2.LUT(view, curve.clip(max=255).astype(np.uint8)), view, share, 1 - share)


def _cover(view: NDArray, filling: NDArray, centre: NDArray, extent: float, rng: np.random.Generator) -> None:
    """Hide a part of the object, as glasses, a hand or a fence would."""
    mask, at = np.zeros_like(view), (centre + extent * rng.uniform(-0.35, 0.35, 2)).astype(int).tolist()
    axes = (extent * rng.uniform([0.15, 0.06], [0.45, 0.17])).astype(int).tolist()
    cv2.ellipse(mask, at, axes, rng.normal(0, 35), 0, 360, 1, -1)
    cv2.copyTo(cv2.convertScaleAbs(filling, alpha=rng.random() ** 2), mask, view)


def _around(centre: NDArray, reach: NDArray) -> tuple[slice, slice]:
    (left, top), (right, bottom) = np.maximum(centre - reach[:2], 0).astype(int), (centre + reach[2:]).astype(int)
    return slice(top, bottom), slice(left, right)


def _backdrop(scene: np.void, size: int, rng: np.random.Generator) -> NDArray:
    angle = rng.normal(0, 0.2) + rng.integers(4) * np.pi / 2
    grey = cv2.cvtColor(scene["colour"], cv2.COLOR_RGB2GRAY)
    zoom, origin = 2 ** rng.uniform(-0.7, 1.2), rng.uniform(0.3, 0.7, 2) * len(grey)
    matrix = similarity(zoom, angle, origin, np.full(2, size / 2), rng)
    view = _draw(grey, matrix, size, cv2.BORDER_WRAP)
    return view if rng.random() < 0.7 else 255 - view


def _draw(scene: NDArray, matrix: NDArray, size: int, border: int) -> NDArray:
    return cv2.warpAffine(scene, matrix, (size, size), flags=cv2.INTER_NEAREST, borderMode=border)
