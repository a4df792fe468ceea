"""Where the object is in each shot: by the user's boxes, by a locator, or by its motion."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from latent_augment.footage.reading.cache import Clip
from latent_augment.footage.reading.labels import Boxes
from latent_augment.footage.track import read_frame
from latent_augment.footage.tracking.linking import Sighting, link, steady

Locate = Callable[[np.ndarray], np.ndarray]

LOCATOR_INTERVAL = 0.3  # seconds between the frames that a locator sees
LONGEST_GAP = 1.5  # seconds for which an object that is looked for may go unseen


@dataclass(frozen=True)
class Shot:
    clip: Clip
    rows: np.ndarray

    @property
    def is_still(self) -> bool:
        source = self.clip.source
        return len(self.rows) == 1 and (source.kind != "video" or source.role != "data")

    @property
    def name(self) -> str:
        source = self.clip.source
        is_file = self.is_still and source.kind != "video"
        return source.name_of(source.files[self.rows["number"][0]]) if is_file else source.name

    def moving(self) -> list[Sighting]:
        """Boxes around what moves, for the frames in which something does."""
        numbers = self.clip.moving[:, 0]
        starts, stops = (np.searchsorted(numbers, self.rows["number"], side) for side in ("left", "right"))
        spans = zip(self.rows["time"], starts, stops, strict=True)
        return [(time, self.clip.moving[start:stop, 1:]) for time, start, stop in spans if stop > start]

    def whole_picture(self) -> np.ndarray:
        """(1, T, 4)."""
        return np.pad(self.rows["size"], ((0, 0), (2, 0)))[None].astype(np.float32)


def from_labels(shot: Shot, labels: Boxes) -> np.ndarray:
    """(objects, T, 4), NaN where unknown, as from the two functions below."""
    return link(list(_labelled(shot, labels)), shot.rows["time"], longest_gap=np.inf)


def _labelled(shot: Shot, labels: Boxes) -> Iterator[Sighting]:
    """A frame that was dropped between two shots may belong to either, so its label is not used."""
    first, last = shot.rows["number"][[0, -1]]
    if last == shot.clip.rows["number"][-1]:
        last = len(shot.clip.times) - 1
    size = shot.rows["size"][0]
    for number in range(first, last + 1):
        if number in labels:
            boxes = np.array(labels[number]) * np.tile(size / shot.rows["original_size"][0], 2)
            yield shot.clip.times[number], boxes[(boxes[:, :2] < size).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)]


def from_locator(shot: Shot, locate: Locate) -> np.ndarray:
    sightings: list[Sighting] = []
    for n, row in enumerate(shot.rows):
        if not sightings or n == len(shot.rows) - 1 or row["time"] - sightings[-1][0] >= LOCATOR_INTERVAL:
            sightings.append((row["time"], np.asarray(locate(read_frame(shot.clip.store, row["span"])))))
    return link(sightings, shot.rows["time"], LONGEST_GAP)


def from_motion(shot: Shot) -> np.ndarray:
    """Much briefer or smaller movers than the main one are taken for its parts, or for clutter."""
    times = shot.rows["time"]
    objects = link(shot.moving(), times, LONGEST_GAP)
    if not len(objects):
        return objects
    evidence = np.nansum((objects[..., 2:] - objects[..., :2]).prod(axis=-1), axis=1)
    return np.array([steady(boxes, times) for boxes in objects[evidence >= evidence.max() / 4]])


def motion_fills_frame(shots: Sequence[Shot]) -> bool:
    """Whether motion spans most of the frame's long side in most shots. Plain parts of an object show none."""
    spans = []
    for shot in shots:
        extents = [(boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)).max() for _, boxes in shot.moving()]
        if extents:
            spans.append(np.quantile(extents, 0.8) / shot.rows["size"][0].max())
    return bool(spans) and bool(np.median(spans) > 0.75 and np.quantile(spans, 0.25) > 0.5)


def boxes_fill_frame(shots: Sequence[Shot], objects: Sequence[np.ndarray]) -> bool:
    seen = [(s.rows["size"][0], found) for s, found in zip(shots, objects, strict=True) if np.isfinite(found).any()]
    shares = [np.nanmean((found[..., 2:] - found[..., :2]).prod(axis=-1)) / size.prod() for size, found in seen]
    return bool(shares) and bool(np.quantile(shares, 0.05) > 0.8)
