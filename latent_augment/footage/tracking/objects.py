"""Where the object is in each shot: by the user's boxes, by a locator, or by its motion."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from latent_augment.footage.labels.label import Label, check_proportions
from latent_augment.footage.labels.matching import Labels
from latent_augment.footage.reading.cache import Clip
from latent_augment.footage.track import read_frame
from latent_augment.footage.tracking.background import find_outlines
from latent_augment.footage.tracking.linking import Sighting, link, steady
from latent_augment.footage.tracking.outlines import Outline, pack

Locate = Callable[[np.ndarray], np.ndarray]

LOCATOR_INTERVAL = 0.3  # seconds between the frames that a locator sees
LONGEST_GAP = 1.5  # seconds for which an object that is looked for may go unseen
BRIEF_GAP = 0.3  # the same for one that is outlined in every frame
FEWEST_FOR_A_MEDIAN, FIXED_CAMERA = 12, 0.03  # frames; the share of the picture by which the camera may seem to drift


@dataclass(frozen=True)
class Shot:
    clip: Clip
    rows: np.ndarray
    labels: Labels = field(default_factory=dict)  # those of the whole clip
    outlines: dict[int, list[Outline]] = field(default_factory=dict)  # by row, where they have been found

    @property
    def is_still(self) -> bool:
        source = self.clip.source
        return len(self.rows) == 1 and (not source.is_one_file or source.role != "data")

    @property
    def has_labels(self) -> bool:
        """Enough of them to go by."""
        return int(self.rows["number"][0]) in self.labels if self.is_still else len(self.labels) > 1

    @property
    def name(self) -> str:
        source = self.clip.source
        is_file = self.is_still and not source.is_one_file
        return source.name_of(source.files[self.rows["number"][0]]) if is_file else source.name

    @property
    def camera_travel(self) -> float:
        """How far the camera gets from where it began, as a share of the picture."""
        size, drift = self.rows["size"][0], np.abs(self.rows["camera"] - np.eye(2, 3)).max(axis=0)
        return float((drift @ [*size, 1]).max() / size.max())

    def frame(self, row: int) -> np.ndarray:
        return read_frame(self.clip.store, self.rows["span"][row])

    def moving(self) -> list[Sighting]:
        """Boxes around what moves, for the frames in which something does."""
        numbers = self.clip.moving[:, 0]
        starts, stops = (np.searchsorted(numbers, self.rows["number"], side) for side in ("left", "right"))
        spans = zip(self.rows["time"], starts, stops, strict=True)
        return [(time, self.clip.moving[start:stop, 1:]) for time, start, stop in spans if stop > start]

    def whole_picture(self) -> np.ndarray:
        """(1, T, 4)."""
        return np.pad(self.rows["size"], ((0, 0), (2, 0)))[None].astype(np.float32)


def from_labels(shot: Shot) -> np.ndarray:
    """(objects, T, 4), NaN where unknown, as from the two functions below."""
    found = link(list(_labelled(shot, shot.labels)), shot.rows["time"], longest_gap=np.inf)
    for row, (number, time, _, size, original, *_) in enumerate(shot.rows.tolist()):
        for label in shot.labels.get(number, ()):
            if label.region is not None:
                outline = Outline(time, _in_frame(label, original, size), pack(label.mask(original, size)))
                shot.outlines.setdefault(row, []).append(outline)
    return found


def labelled_mask(still: Shot) -> np.ndarray:
    """Where its labels say that objects are: their outlines, or else their boxes."""
    mask = np.zeros(still.rows["size"][0, ::-1], np.uint8)
    for outline in still.outlines.get(0, ()):
        mask |= outline.mask > 0
    for _, boxes in () if still.outlines else _labelled(still, still.labels):
        for box in boxes.round().astype(int).tolist():
            cv2.rectangle(mask, box[:2], box[2:], 1, cv2.FILLED)
    return mask


def _labelled(shot: Shot, labels: Labels) -> Iterator[Sighting]:
    """A frame that was dropped between two shots may belong to either, so its label is not used."""
    first, last = shot.rows["number"][[0, -1]]
    if last == shot.clip.rows["number"][-1]:
        last = len(shot.clip.times) - 1
    size = shot.rows["size"][0]
    for number in range(first, last + 1):
        if number in labels:
            boxes = np.array([_in_frame(label, shot.rows["original_size"][0], size) for label in labels[number]])
            yield shot.clip.times[number], boxes[(boxes[:, :2] < size).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)]


def _in_frame(label: Label, original: np.ndarray, size: np.ndarray) -> np.ndarray:
    width, height = label.canvas or original
    if label.canvas != (1, 1):
        check_proportions((width, height), original.tolist(), label.place, label.file)
    return np.multiply(label.box, np.tile(size / [width, height], 2))


def from_locator(shot: Shot, locate: Locate) -> np.ndarray:
    sightings: list[Sighting] = []
    for n, row in enumerate(shot.rows):
        if not sightings or n == len(shot.rows) - 1 or row["time"] - sightings[-1][0] >= LOCATOR_INTERVAL:
            sightings.append((row["time"], np.asarray(locate(shot.frame(n)))))
    return link(sightings, shot.rows["time"], LONGEST_GAP)


def from_background(shot: Shot) -> np.ndarray | None:
    """None unless objects travel before a fixed camera."""
    fixed = len(shot.rows) >= FEWEST_FOR_A_MEDIAN and shot.camera_travel < FIXED_CAMERA
    if not fixed or (outlines := find_outlines(shot.frame, shot.rows["time"])) is None:
        return None
    shot.outlines.update(enumerate(outlines))
    return from_outlines(shot, BRIEF_GAP)


def from_outlines(shot: Shot, longest_gap: float) -> np.ndarray:
    times = shot.rows["time"]
    return link([(times[n], np.array([o.box for o in seen])) for n, seen in shot.outlines.items()], times, longest_gap)


def shapes(shot: Shot, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For one object's (T, 4) boxes: its headings without jumps, or NaN, and its nearest outlines, or None."""
    own = {n: o for n in sorted(shot.outlines) for o in shot.outlines[n] if np.allclose(o.box, boxes[n], atol=0.01)}
    rows, angles = np.arange(len(boxes)), np.full(len(boxes), np.nan)
    if not own:
        return angles, np.full(len(boxes), None)
    if 2 * len(known := [n for n in own if np.isfinite(own[n].heading)]) > len(own):
        angles = np.interp(rows, known, np.unwrap([own[n].heading for n in known], period=np.pi))
    nearest = np.interp(rows, list(own), np.arange(len(own))).round().astype(int)
    return angles, np.fromiter(own.values(), object)[nearest]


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
