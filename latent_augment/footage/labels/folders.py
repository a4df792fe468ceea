"""Labels with a file for each picture: YOLO's text files, and masks. They name a picture without its suffix."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES
from latent_augment.files.pictures import read_picture
from latent_augment.footage.labels.label import Label, box_around, checked_box, read_text
from latent_augment.footage.tracking.outlines import pack

MOST_IDS = 32  # A mask with more values has soft edges, or is lossy.
FOUR_CORNERS = 9  # numbers in the line of a rotated box
SOLID = 0.7  # of its convex hull, an outline mostly fills more than this
VOID = 255  # in a palette mask, as in Pascal VOC and DAVIS
_PICTURE_FOLDERS = ("images", "JPEGImages", "imgs", "frames")


def yolo_lines(file: Path) -> Iterator[tuple[np.ndarray, str]]:
    """Each line's numbers, and its place for messages."""
    for n, line in enumerate(read_text(file).splitlines(), 1):
        try:
            numbers = np.array(line.split(), float)
        except ValueError:
            numbers = np.zeros(1)
        if len(numbers):
            if len(numbers) < 5 or not (np.abs(numbers[1:5]) <= 2).all():
                raise FootageError(
                    f"{file}, line {n} is no YOLO label: a class, then shares of the picture from 0 to 1."
                )
            yield numbers, f"{file}, line {n}"


def read_yolo(files: Sequence[tuple[Path, Path]]) -> Iterator[Label]:
    """Boxes, poses and polygons, as shares of the picture. Each file comes with the folder that names start from."""
    classes, flat_poses = set[float](), has_flat_poses([file for file, _ in files])
    for file, root in files:
        for numbers, place in yolo_lines(file):
            if len(classes := classes | {numbers[0]}) > 1:
                raise FootageError(f"{place} has a second class. Keep only the one to learn.")
            region = [numbers[1:].reshape(-1, 2)] if is_polygon(numbers, flat_poses) else None
            box = (
                box_around(region[0])
                if region
                else checked_box([*(numbers[1:3] - numbers[3:5] / 2), *numbers[3:5]], place)
            )
            yield Label(_name(file, root), None, box, place, (1, 1), picture_of(file), region)


def read_masks(files: Sequence[tuple[Path, Path]]) -> Iterator[Label]:
    """Each id or colour but black is one object."""
    for file, root in files:
        try:
            picture = read_picture(file)
        except FootageError as error:
            raise FootageError(f"The mask {file} is unusable: {error}.") from None
        values = np.asarray(picture).astype(np.int64)
        values = values if values.ndim == 2 else values[..., :3] @ 256 ** np.arange(min(3, values.shape[2]))
        if len(np.unique(values)) > MOST_IDS:
            values = (values > values.max() / 2).astype(np.int64)
        for value in set(np.unique(values).tolist()) - {0, VOID if picture.mode == "P" else 0}:
            rows, columns = np.nonzero(values == value)
            box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            yield Label(_name(file, root), None, box, str(file), picture.size, picture_of(file), pack(values == value))


def is_polygon(numbers: np.ndarray, flat_poses: bool) -> bool:
    """A pose has a box and then points, often with a visibility. A polygon has points alone."""
    has_visibility = len(numbers) % 3 == 2 and np.isin(numbers[7::3], (0, 1, 2)).all()
    return len(numbers) > 5 and len(numbers) % 2 == 1 and not has_visibility and not flat_poses


def has_flat_poses(files: Sequence[Path]) -> bool:
    """Whether lines that could be polygons are poses without a visibility.

    The data set's YAML file says so. Without one, poses are all as long, lie in their boxes, and are no outlines.
    """
    if notes := [note for up in files[0].parents[:3] for note in up.glob("*.y*ml")]:
        return any(re.search(r"kpt_shape:\D*\d+\D+2", read_text(note)) for note in notes)
    lines = [numbers for file in files for numbers, _ in yolo_lines(file) if len(numbers) > 5]
    if len({len(numbers) for numbers in lines}) != 1 or not is_polygon(lines[0], False):
        return False
    pairs = np.array(lines, np.float32)[:, 1:].reshape(len(lines), -1, 2)
    centre, size, points = np.split(pairs, [1, 2], axis=1)
    inside = (np.abs(points - centre) < size / 2 + 0.02).all(2) | ~points.any(2)
    return bool(inside.all()) and any(cv2.contourArea(p) <= SOLID * cv2.contourArea(cv2.convexHull(p)) for p in pairs)


def _name(file: Path, root: Path) -> str:
    return file.relative_to(root).with_suffix("").as_posix()


def picture_of(file: Path) -> Path | None:
    """The picture of the same name, beside a text file or in a folder of images beside one of its folders."""
    places = [file] if file.suffix == ".txt" else []
    places += [up.parent / name / file.relative_to(up) for up in file.parents[:3] for name in _PICTURE_FOLDERS]
    candidates = (place.with_suffix(suffix) for place in places if place.parent.is_dir() for suffix in PICTURE_SUFFIXES)
    return min((path for path in candidates if path != file and path.is_file()), default=None)
