"""Labels with a file for each picture: YOLO's text files, and masks. They name a picture without its suffix."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES
from latent_augment.files.pictures import read_picture
from latent_augment.footage.labels.label import Label, box_around, checked_box, read_text

MOST_IDS = 32  # A mask with more values has soft edges, or is lossy.
VOID = 255  # in a palette mask, as in Pascal VOC and DAVIS
_PICTURE_FOLDERS = ("images", "JPEGImages", "imgs", "frames")


def read_yolo(files: Sequence[Path], root: Path) -> Iterator[Label]:
    """Boxes, poses and polygons, as shares of the picture."""
    classes: set[float] = set()
    for file in files:
        for n, line in enumerate(read_text(file).splitlines(), 1):
            place = f"{file}, line {n}"
            try:
                numbers = np.array(line.split(), float)
            except ValueError:
                numbers = np.zeros(1)
            if not len(numbers):
                continue
            if len(numbers) < 5 or not (np.abs(numbers[1:5]) <= 2).all():
                raise FootageError(f"{place} is no YOLO label: a class, then shares of the picture from 0 to 1.")
            if len(classes := classes | {numbers[0]}) > 1:
                raise FootageError(f"{place} has a second class. Keep only the one to learn.")
            box = checked_box([*(numbers[1:3] - numbers[3:5] / 2), *numbers[3:5]], place)
            if _is_polygon(numbers, box):
                box = box_around(numbers[1:].reshape(-1, 2))
            yield Label(_name(file, root), None, box, place, (1, 1), _picture(file))


def read_masks(files: Sequence[Path], root: Path) -> Iterator[Label]:
    """Each id or colour but black is one object."""
    for file in files:
        try:
            picture = read_picture(file)
        except FootageError as error:
            raise FootageError(f"The mask {file} is unusable: {error}.") from None
        values = np.asarray(picture).astype(np.int64)
        values = values if values.ndim == 2 else values[..., :3] @ 256 ** np.arange(min(3, values.shape[2]))
        if len(np.unique(values)) > MOST_IDS:
            values = values > values.max() / 2
        for value in set(np.unique(values).tolist()) - {0, VOID if picture.mode == "P" else 0}:
            rows, columns = np.nonzero(values == value)
            box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            yield Label(_name(file, root), None, box, str(file), picture.size, _picture(file))


def _is_polygon(numbers: np.ndarray, box: Sequence[float]) -> bool:
    """A pose has a box and then points inside it, often with a visibility. A polygon has points alone."""
    if (
        len(numbers) == 5
        or len(numbers) % 2 == 0
        or (len(numbers) % 3 == 2 and np.isin(numbers[7::3], (0, 1, 2)).all())
    ):
        return False
    points = numbers[5:].reshape(-1, 2)
    inside = ((points > np.subtract(box[:2], 0.02)) & (points < np.add(box[2:], 0.02))).all(1) | ~points.any(1)
    return not (inside.all() and min(box[:2]) > -0.02 and max(box[2:]) < 1.02)


def _name(file: Path, root: Path) -> str:
    return file.relative_to(root).with_suffix("").as_posix()


def _picture(file: Path) -> Path | None:
    """The picture of the same name, beside a text file or in a folder of images beside one of its folders."""
    places = [file] if file.suffix == ".txt" else []
    places += [up.parent / name / file.relative_to(up) for up in file.parents[:3] for name in _PICTURE_FOLDERS]
    candidates = (place.with_suffix(suffix) for place in places if place.parent.is_dir() for suffix in PICTURE_SUFFIXES)
    return min((path for path in candidates if path != file and path.is_file()), default=None)
