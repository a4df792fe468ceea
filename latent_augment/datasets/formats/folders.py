"""Labels with a file for each picture: YOLO's text files, and masks."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from latent_augment.datasets.formats.names import Pictures
from latent_augment.datasets.marks import Entry, LabelSet, Marks, Size
from latent_augment.errors import FootageError
from latent_augment.files.pictures import read_picture
from latent_augment.footage.labels.folders import FOUR_CORNERS, has_flat_poses, is_polygon, picture_of, yolo_lines
from latent_augment.transforms.samples.layouts import from_pil, is_like_a_mask, to_pil

_NOTES = ("*.yaml", "*.yml", "classes.txt", "*.names")


@dataclass
class _Yolo(Entry):
    own_file: Path = field()
    lines: list[np.ndarray]
    flat_poses: bool
    corners_only: bool = False  # in a data set of rotated boxes, whose readers take no more points

    def marks(self, size: Size) -> Marks:
        boxes, points, polygons = [np.zeros((0, 4))], [np.zeros((0, 2))], []
        for numbers in self.lines:
            if is_polygon(numbers, self.flat_poses):
                polygons.append(numbers[1:].reshape(-1, 2) * size)
            else:
                centre, extent = numbers[1:5].reshape(2, 2) * size
                boxes.append(np.r_[centre - extent / 2, centre + extent / 2][None])
                points.append(np.where(_is_marked(pose := _pose(numbers)), pose[:, :2] * size - 0.5, np.nan))
        poses = [len(own) for own in points if len(own)]
        return Marks(np.concatenate(boxes), np.concatenate(points), polygons, bends=not self.corners_only, poses=poses)

    def variant(self, moved: Marks, size: Size, tag: str) -> bytes:
        boxes, polygons, points, lines = iter(moved.boxes), iter(moved.polygons), moved.points, []
        for numbers in self.lines:
            if is_polygon(numbers, self.flat_poses):
                values = (next(polygons) / size).ravel()
            else:
                (low, high), pose = next(boxes).reshape(2, 2) / size, _pose(numbers).copy()
                own, points = (points[: len(pose)] + 0.5) / size, points[len(pose) :]
                pose[:, :2] = np.where(marked := _is_marked(pose), own, pose[:, :2])
                pose[marked[:, 0] & np.isnan(own[:, 0])] = 0
                values = np.r_[(low + high) / 2, high - low, pose.ravel(), numbers[5 + pose.size :]]
            lines.append(" ".join(f"{value:.6f}".rstrip("0").rstrip(".") for value in (numbers[0], *values)) + "\n")
        return "".join(lines).encode()


def _pose(numbers: np.ndarray) -> np.ndarray:
    """(P, 3) with a visibility, or (P, 2). A lone number after the box is a confidence."""
    if len(rest := numbers[5:]) % 3 == 0 and (len(rest) % 2 or np.isin(rest[2::3], (0, 1, 2)).all()):
        return rest.reshape(-1, 3)
    return rest[: len(rest) // 2 * 2].reshape(-1, 2)


def _is_marked(pose: np.ndarray) -> np.ndarray:
    return np.asarray((pose[:, :2] > 0).any(1) & (pose[:, 2:] > 0).all(1))[:, None]


@dataclass
class _Mask(Entry):
    own_file: Path = field()

    def marks(self, size: Size) -> Marks:
        if (mask := self._read()).size != size:
            raise FootageError(f"its mask {self.own_file} is {mask.width} x {mask.height}; give both the same size")
        return Marks(masks=list(from_pil(mask).numpy()))

    def variant(self, moved: Marks, size: Size, tag: str) -> bytes:
        mask, kind = self._read(), Image.registered_extensions()[self.own_file.suffix.lower()]
        exact: Any = {"WEBP": {"lossless": True}, "JPEG": {"quality": 100}}.get(kind, {})
        to_pil(from_pil(mask).new_tensor(np.array(moved.masks)), mask).save(encoded := io.BytesIO(), kind, **exact)
        return encoded.getvalue()

    def _read(self) -> Image.Image:
        try:
            return read_picture(self.own_file)
        except FootageError as error:
            raise FootageError(f"its mask {self.own_file} is unusable: {error}") from None


def open_files(folder: Path, kind: str, files: Sequence[tuple[Path, Path]], pictures: Pictures) -> LabelSet:
    """From "yolo" or "masks" files, each with the folder that its name is relative to."""
    if kind == "masks":
        if folder == pictures.folder and all(root == folder for _, root in files):  # They lie beside their pictures.
            files = [(file, root) for file, root in files if file.suffix.lower() == ".png" and _is_mask(file)]
        pictures = Pictures(pictures.folder, pictures.files - {file for file, _ in files})
    labels = LabelSet(folder, notes=[note for pattern in _NOTES for note in sorted(folder.glob(pattern))])
    entries: Sequence[Entry] = (
        [_Mask(file) for file, _ in files] if kind == "masks" else _read_yolo([f for f, _ in files])
    )
    for (file, root), entry in zip(files, entries, strict=True):
        name = file.relative_to(root).with_suffix("").as_posix()
        if (picture := pictures.find(name, file, picture_of(file))) is None:
            labels.unmatched.append(str(file))
        elif (other := labels.entries.setdefault(picture, entry)) is not entry:
            raise FootageError(f"{file} and {other.own_file} both label {picture}. Give --labels one of their folders.")
    return labels


def _read_yolo(files: Sequence[Path]) -> list[_Yolo]:
    lines, flat_poses = [[numbers for numbers, _ in yolo_lines(file)] for file in files], has_flat_poses(files)
    corners_only = {len(numbers) for own in lines for numbers in own} == {FOUR_CORNERS}
    return [_Yolo(file, own, flat_poses, corners_only) for file, own in zip(files, lines, strict=True)]


def _is_mask(file: Path) -> bool:
    try:
        return is_like_a_mask(read_picture(file))
    except FootageError:
        return False
