"""Pictures without the object, before which the locator and the outline learn to see it."""

import string
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.records import Records
from latent_augment.data.tiles import cut
from latent_augment.files.folders import STOCK_SCENERY, find_files
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.footage.track import Track

SIZE = 160
CUTS_PER_BACKGROUND = 16
CLUTTER_SCENES = 400
SCENERY = np.dtype([("colour", np.uint8, (SIZE, SIZE, 3))])


def build_scenery(path: Path, backgrounds: Sequence[Track], progress: bool) -> Records:
    """Pictures without an object: cuts of the backgrounds and of the stock photos, and generated clutter."""
    sources: list[Track | Path] = [*backgrounds, *find_files(STOCK_SCENERY)]

    def records(number: int) -> Iterator[tuple[str, tuple]]:
        rng = np.random.default_rng(number)
        if number >= len(sources):
            tones = rng.uniform(0, 255, (1, 4, 3)).astype(np.uint8)
            colours = cv2.resize(tones, (256, 1)) // 2 + np.arange(256, dtype=np.uint8)[:, None] // 2
            yield f"clutter {number % 100}", (colours[0, _clutter(rng)],)
            return
        source = sources[number]
        for _ in range(CUTS_PER_BACKGROUND):
            if isinstance(source, Path):
                frame = to_rgb(read_picture(source))
            else:
                frame = source.frame(int(rng.integers(len(source))))
            half = min(frame.shape[:2]) / 2 * rng.uniform(0.35, 1)
            y, x = rng.uniform(half, np.array(frame.shape[:2]) - half)
            yield source.name, (cut(frame, np.array([[half, 0, x], [0, half, y], [0, 0, 1]]), SIZE),)

    return Records.build(path, SCENERY, range(len(sources) + CLUTTER_SCENES), records, progress)


def _clutter(rng: np.random.Generator) -> NDArray:
    """Overlapping shaded and textured shapes, with lines and letters."""

    def texture() -> NDArray:
        knots = int(2 ** rng.uniform(1, 6))
        noise = cv2.resize(rng.normal(size=(knots, knots)), (SIZE,) * 2, interpolation=cv2.INTER_CUBIC)
        return (rng.uniform(0, 255) + rng.exponential(25) * noise).clip(0, 255).astype(np.uint8)

    scene, textures = texture(), [texture() for _ in range(8)]
    largest, roundness = rng.uniform(3, 4.3), rng.random()
    for _ in range(int(2 ** rng.uniform(3, 7.5))):
        mask = np.zeros_like(scene)
        at, radius = rng.integers(SIZE, size=2), np.exp(rng.uniform(1, largest))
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
        for row in range(line, SIZE + line, line):
            words = "".join(rng.choice(list(string.ascii_lowercase + "    "), 80))
            cv2.putText(scene, words, (0, row), cv2.FONT_HERSHEY_SIMPLEX, line / 32, 30, 1 + line // 20, cv2.LINE_AA)
    return cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 1.5))
