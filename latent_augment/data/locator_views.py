"""Examples for the locator: objects at random places and sizes, in their own scenery or over other scenery."""

import math
import string
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.records import Records, Sampler
from latent_augment.data.tiles import cut, placement, shrink
from latent_augment.footage.track import Track
from latent_augment.stages.locator import SIZES

SCENE_SIZE = 224
SCENE_CONTEXT = 4.0  # object sizes across a scene
OBJECTS = 4  # known in a scene, at most
CUTS_PER_BACKGROUND = 16
CLUTTER_SCENES = 400
LOG_SIZES = math.log(SIZES[0]), math.log(SIZES[1])

# Objects are x, y and size in the scene's pixels, with zeros in the empty rows.
SCENE = np.dtype([("grey", np.uint8, (SCENE_SIZE, SCENE_SIZE)), ("objects", np.float32, (OBJECTS, 3))])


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
            yield group, (cut(track.grey(index), place, SCENE_SIZE), objects)

    return Records.build(path, SCENE, tracks, records, progress)


def build_scenery(path: Path, backgrounds: Sequence[Track], progress: bool) -> Records:
    """Scenes without an object: cuts of the backgrounds, and generated clutter."""

    def records(number: int) -> Iterator[tuple[str, tuple]]:
        rng, nothing = np.random.default_rng(number), np.zeros((OBJECTS, 3))
        if number >= len(backgrounds):
            yield f"clutter {number % 100}", (_clutter(rng), nothing)
            return
        track = backgrounds[number]
        for _ in range(CUTS_PER_BACKGROUND):
            frame = track.grey(int(rng.integers(len(track))))
            half = min(frame.shape) / 2 * rng.uniform(0.35, 1)
            y, x = rng.uniform(half, np.array(frame.shape) - half)
            yield track.name, (cut(frame, np.array([[half, 0, x], [0, half, y], [0, 0, 1]]), SCENE_SIZE), nothing)

    return Records.build(path, SCENE, range(len(backgrounds) + CLUTTER_SCENES), records, progress)


def _clutter(rng: np.random.Generator) -> NDArray:
    """Overlapping shaded and textured shapes, with lines and letters."""

    def texture() -> NDArray:
        knots = int(2 ** rng.uniform(1, 6))
        noise = cv2.resize(rng.normal(size=(knots, knots)), (SCENE_SIZE,) * 2, interpolation=cv2.INTER_CUBIC)
        return (rng.uniform(0, 255) + rng.exponential(25) * noise).clip(0, 255).astype(np.uint8)

    scene, textures = texture(), [texture() for _ in range(8)]
    largest, roundness = rng.uniform(3, 4.3), rng.random()
    for _ in range(int(2 ** rng.uniform(3, 7.5))):
        mask = np.zeros_like(scene)
        at, radius = rng.integers(SCENE_SIZE, size=2), np.exp(rng.uniform(1, largest))
        if rng.random() < roundness:
            axes = [int(radius), int(radius * rng.uniform(0.5, 1))]
            cv2.ellipse(mask, at.tolist(), axes, rng.uniform(0, 180), 0, 360, 1, int(rng.choice([-1, -1, -1, 2])))
        elif rng.random() < 0.25:
            cv2.putText(mask, rng.bytes(4).hex(), at.tolist(), cv2.FONT_HERSHEY_SIMPLEX, radius / 20, 1, 2)
        else:
            cv2.fillConvexPoly(mask, (at + radius * rng.normal(size=(4, 2))).astype(np.int32), 1)
        np.copyto(scene, textures[rng.integers(len(textures))], where=mask > 0)
    if rng.random() < 0.15:  # a page of print
        scene, line = scene // 8 + 200, int(rng.integers(8, 50))
        for row in range(line, SCENE_SIZE + line, line):
            words = "".join(rng.choice(list(string.ascii_lowercase + "    "), 80))
            cv2.putText(scene, words, (0, row), cv2.FONT_HERSHEY_SIMPLEX, line / 32, 30, 1 + line // 20, cv2.LINE_AA)
    return cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 1.5))


def compose_views(
    scenes: Sampler, scenery: Sampler, count: int, size: int, turn: float, rng: np.random.Generator
) -> tuple:
    """(count, size, size) views, and their (count, OBJECTS, 3) objects in view pixels, turned by about `turn`."""
    views, objects = np.empty((count, size, size), np.uint8), np.zeros((count, OBJECTS, 3), np.float32)
    pieces = zip(scenes(count, rng), scenery(2 * count, rng).reshape(-1, 2), rng.random((count, 5)), strict=True)
    fine = 2 * size  # two samples a pixel, as in use
    for number, (scene, (backdrop, filling), (kind, pasted, decoyed, cropped, coarse)) in enumerate(pieces):
        # Some objects are too large to be found here: the locator must not take their parts for small ones.
        extent = 2 * math.exp(rng.uniform(*LOG_SIZES) if kind < 0.95 else LOG_SIZES[1] + rng.uniform(0.25, 1.1))
        centre = size + rng.uniform(-1, 1, 2) * max(size - 0.4 * extent, 0.1 * extent)
        if kind < 0.3:
            view, reach = _backdrop(backdrop, fine, rng), fine * rng.uniform(0.3, 0.5, 4)
        else:
            known, zoom = scene["objects"], extent / scene["objects"][0, 2]
            matrix = _similarity(zoom, rng.normal(0, turn), known[0, :2], centre, rng)
            view, reach = _draw(scene["grey"], matrix, fine, cv2.BORDER_REPLICATE), extent * rng.uniform(0.45, 1.1, 4)
            objects[number] = np.column_stack([known[:, :2] @ matrix[:, :2].T + matrix[:, 2], zoom * known[:, 2]]) / 2
            if pasted < 0.5:
                own, inner = view, _around(centre, extent * rng.uniform(0.55, 1.3, 4))
                view = _backdrop(backdrop, fine, rng)
                view[inner] = cv2.convertScaleAbs(own, alpha=rng.uniform(0.3, 1.1), beta=rng.uniform(0, 30))[inner]
        if decoyed < (0.5 if kind < 0.3 else 0.07):
            _add_decoy(view, _backdrop(filling, fine, rng), centre, extent, rng)
            objects[number, 0] = 0
        if cropped < 0.3:
            rows, columns = _around(centre, reach)
            margins = rows.start, max(0, fine - rows.stop), columns.start, max(0, fine - columns.stop)
            view = cv2.copyMakeBorder(view[rows, columns], *margins, cv2.BORDER_REPLICATE)
        if coarse < 0.2:  # a small picture, enlarged
            view = shrink(view, int(size * rng.uniform(0.5, 1)))
            view = cv2.resize(view, (fine, fine), interpolation=cv2.INTER_NEAREST_EXACT)
        views[number] = shrink(view, size)
    return views, objects


def _add_decoy(view: NDArray, filling: NDArray, centre: NDArray, extent: float, rng: np.random.Generator) -> None:
    """Draw a textured blob of an object's size, so that an outline alone does not pass for the object."""
    mask, axes = np.zeros_like(view), (extent * rng.uniform(0.48, 0.7, 2)).astype(int).tolist()
    cv2.ellipse(mask, centre.astype(int).tolist(), axes, 0, 0, 360, 1, -1)
    contrast = rng.random()
    cv2.convertScaleAbs(view, view, rng.uniform(0.1, 1))
    cv2.copyTo(cv2.convertScaleAbs(filling, alpha=contrast, beta=200 * (1 - contrast)), mask, view)


def _around(centre: NDArray, reach: NDArray) -> tuple[slice, slice]:
    (left, top), (right, bottom) = np.maximum(centre - reach[:2], 0).astype(int), (centre + reach[2:]).astype(int)
    return slice(top, bottom), slice(left, right)


def _backdrop(scene: np.void, size: int, rng: np.random.Generator) -> NDArray:
    angle = rng.normal(0, 0.2) + rng.integers(4) * np.pi / 2
    zoom, origin = 2 ** rng.uniform(-1, 1), rng.uniform(0.3, 0.7, 2) * SCENE_SIZE
    matrix = _similarity(zoom, angle, origin, np.full(2, size / 2), rng)
    view = _draw(scene["grey"], matrix, size, cv2.BORDER_WRAP)
    return view if rng.random() < 0.7 else 255 - view


def _similarity(zoom: float, angle: float, origin: NDArray, to: NDArray, rng: np.random.Generator) -> NDArray:
    """The 2 x 3 map that takes `origin` to `to`, mirrored and stretched at random."""
    cos, sin, aspect = zoom * math.cos(angle), zoom * math.sin(angle), math.exp(rng.normal(0, 0.07))
    across = aspect if rng.random() < 0.5 else -aspect
    matrix = np.array([[cos * across, -sin / aspect, 0], [sin * across, cos / aspect, 0]])
    matrix[:, 2] = to - matrix[:, :2] @ origin
    return matrix


def _draw(scene: NDArray, matrix: NDArray, size: int, border: int) -> NDArray:
    return cv2.warpAffine(scene, matrix, (size, size), flags=cv2.INTER_NEAREST, borderMode=border)
