"""Labelled pictures made small, each with the part that a probe looks at and the group that a split keeps whole."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from latent_augment.datasets.marks import Marks, filled
from latent_augment.errors import FootageError
from latent_augment.footage.labels.folders import MOST_IDS
from latent_augment.footage.labels.label import box_around
from latent_augment.footage.track import evenly
from latent_augment.trial.reading import Labelled

MOST_PICTURES = 400  # from more, a probe learns too little in its time
WINDOW_SIDE, LONG_SIDE = 160, 640  # pixels that are kept across a window, and at most across its picture
SMALL, CONTEXT = 0.25, 2.5  # An object under this share of the picture is seen in a window of so many of its sizes.
FEWEST_RECORDINGS, BLOCKS = 4, 24  # With fewer folders than the former, runs of neighbouring pictures are the groups.


@dataclass(frozen=True)
class Example:
    image: np.ndarray  # (H, W, 3) uint8
    marks: Marks  # with one mask of ids at most, and no polygons
    window: np.ndarray  # xyxy in whole pixels. It may reach beyond the picture
    pose: slice  # of the points, those that the probe finds
    category: str | None
    group: str


def task_of(pictures: Sequence[Labelled]) -> str:
    """The finest kind of label that the pictures have."""
    if pictures[0].category is not None:
        return "classes"
    seen = [marks for _, _, marks in _readable([pictures[n] for n in evenly(len(pictures), 16)], [])]
    if any(np.isfinite(marks.points).any() for marks in seen):
        return "keypoints"
    return "masks" if any(marks.masks or marks.polygons for marks in seen) else "boxes"


def make_examples(pictures: Sequence[Labelled], task: str, skipped: list[tuple[str, str]]) -> list[Example]:
    """One for each individual with keypoints, or else for each picture."""
    pictures, examples = _thinned(pictures), []
    groups = _groups(pictures)
    for picture, image, marks in _readable(pictures, skipped):
        size = np.array(image.shape[1::-1])
        marks = dataclasses.replace(marks, masks=_as_one_mask(marks, size), polygons=[])
        if not (objects := list(_objects(marks, task, size, picture.category))):
            skipped.append((picture.name, f"it has no {task}"))
        for box, pose in objects:
            side = CONTEXT * max(np.subtract(box[2:], box[:2]).max(), 0.03 * size.max())
            window = np.tile(np.add(box[:2], box[2:]) / 2, 2) + side / 2 * np.array([-1, -1, 1, 1])
            window = window if len(objects) > 1 or side < CONTEXT * SMALL * size.max() else np.r_[0, 0, size]
            small = _shrunk(image, marks, window)
            examples.append(Example(*small, pose, picture.category, groups[picture.name]))
    count = Counter(e.pose.stop - e.pose.start for e in examples).most_common(1)
    examples = [e for e in examples if e.pose.stop - e.pose.start == count[0][0]]  # a probe has one set of points
    return [examples[n] for n in evenly(len(examples), MOST_PICTURES)]


def _thinned(pictures: Sequence[Labelled]) -> list[Labelled]:
    """Of very many classes only some stay, so that each keeps a few pictures."""
    if len(pictures) > MOST_PICTURES:
        kept = sorted({picture.category or "" for picture in pictures})[: MOST_PICTURES // 4]
        pictures = [picture for picture in pictures if (picture.category or "") in kept]
    return [pictures[n] for n in evenly(len(pictures), MOST_PICTURES)]


def _groups(pictures: Sequence[Labelled]) -> dict[str, str]:
    """By name. Frames of one recording are alike, and so are neighbours, so they must not test each other."""
    by_class, groups = defaultdict(list), {}
    for picture in pictures:
        by_class[picture.category].append(picture)
    for category, own in by_class.items():
        has_recordings = len({picture.folder for picture in own}) >= FEWEST_RECORDINGS
        for n, picture in enumerate(own):
            groups[picture.name] = picture.folder if has_recordings else f"{category}/{n * BLOCKS // len(own):02}"
    return groups


def _readable(pictures: Sequence[Labelled], skipped: list) -> Iterator[tuple[Labelled, np.ndarray, Marks]]:
    for picture in pictures:
        try:
            yield picture, *picture.read()
        except FootageError as error:
            skipped.append((picture.name, str(error)))


def _as_one_mask(marks: Marks, size: np.ndarray) -> list[np.ndarray]:
    """A mask file keeps its ids or colours. Separate objects' regions become one foreground."""
    if marks.polygons or (marks.masks and len(marks.boxes)):
        return [np.any([filled(marks.polygons, (size[0], size[1])), *marks.masks], 0).astype(np.int32)]
    if not marks.masks:
        return []
    ids = sum(plane.astype(np.int32) << 8 * n for n, plane in enumerate(marks.masks[:3]))
    values = np.unique(ids)
    is_binary = len(values) > MOST_IDS or (values[-1] == 255 and len(values) == 2)
    return [(ids > values[-1] / 2).astype(np.int32) if is_binary else np.asarray(ids)]


def _objects(marks: Marks, task: str, size: np.ndarray, category: str | None) -> Iterator[tuple[Any, slice]]:
    """The xyxy box of what each example is about, and its points."""
    if task == "keypoints":
        for stop, count in zip(np.cumsum(marks.poses).tolist(), marks.poses, strict=True):
            if np.isfinite(points := marks.points[stop - count : stop]).any():
                is_lone = np.isfinite(points).all(1).sum() < 2  # One point says nothing of its object's size.
                yield np.r_[0, 0, size] if is_lone else box_around(points + 0.5), slice(stop - count, stop)
    elif task == "masks" and marks.masks and marks.masks[0].any():
        x, y, width, height = cv2.boundingRect((marks.masks[0] != 0).view(np.uint8))
        yield (x, y, x + width, y + height), slice(0, 0)
    elif task == "boxes" and (areas := (marks.boxes[:, 2:] - marks.boxes[:, :2]).clip(0).prod(1)).any():
        yield marks.boxes[areas.argmax()], slice(0, 0)
    elif task == "classes" and category is not None:
        yield np.r_[0, 0, size], slice(0, 0)


def _shrunk(image: np.ndarray, marks: Marks, window: np.ndarray) -> tuple[np.ndarray, Marks, np.ndarray]:
    size = np.array(image.shape[1::-1])
    scale = min(1, WINDOW_SIDE / (window[2:] - window[:2]).min(), LONG_SIDE / size.max())
    new = np.maximum(np.round(size * scale), 1).astype(int).tolist()
    zoom, masks = new / size, [cv2.resize(mask, new, interpolation=cv2.INTER_NEAREST_EXACT) for mask in marks.masks]
    marks = Marks(marks.boxes * np.tile(zoom, 2), (marks.points + 0.5) * zoom - 0.5, masks=masks)
    window = np.r_[np.floor(window[:2] * zoom + 1e-6), np.ceil(window[2:] * zoom - 1e-6)].astype(int)
    return cv2.resize(image, new, interpolation=cv2.INTER_AREA), marks, window
