"""One object in one frame, whatever the format that it came in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as run_lengths

from latent_augment.errors import FootageError

Box = tuple[float, float, float, float]  # xyxy

POINT_MARGIN = 0.1  # of their extent: keypoints lie inside the outline


@dataclass(frozen=True)
class Label:
    file: str
    frame: int | None
    box: Box
    place: str  # where it was read, for messages
    canvas: tuple[float, float] | None = None  # the width and height that it was drawn on, if the format says
    picture: Path | None = None  # the file itself, if the format says where it lies
    region: Any = None  # its outline, if it has one: COCO's packed run lengths, or a list of (n, 2) polygons

    def mask(self, original: Sequence[int], size: Sequence[int]) -> np.ndarray:
        """The region in a copy of `size`, for a picture of the `original` width and height."""
        if isinstance(self.region, dict):
            return cv2.resize(run_lengths.decode(self.region) * 255, list(size), interpolation=cv2.INTER_AREA) > 127
        zoom = np.divide(size, self.canvas or original)
        polygons = [(polygon * zoom).ravel().tolist() for polygon in self.region]
        return run_lengths.decode(run_lengths.merge(run_lengths.frPyObjects(polygons, size[1], size[0]))) > 0


def checked_box(numbers: Sequence[float], place: str) -> Box:
    """From x, y, width and height."""
    x, y, width, height = numbers
    if not math.isfinite(x + y + width + height):
        raise FootageError(f"{place}: a box needs finite numbers, got {x:g}, {y:g}, {width:g}, {height:g}.")
    return x, y, x + width, y + height


def checked_frame(frame: float | None, place: str) -> int | None:
    if frame is not None and not (frame >= 0 and float(frame).is_integer()):
        raise FootageError(f"{place}: frame must be a whole number from 0, got {frame:g}.")
    return None if frame is None else int(frame)


def check_proportions(canvas: Sequence[float], picture: Sequence[int], place: str, name: str) -> None:
    """A label drawn on a copy of another size can be scaled. One drawn on other proportions cannot be placed."""
    if abs(np.log(canvas[0] / canvas[1] * picture[1] / picture[0])) > 0.03:
        raise FootageError(
            f"{place} was drawn on {canvas[0]:g} x {canvas[1]:g} pixels, but {name} is {picture[0]} x {picture[1]} "
            "when upright. Give the labelled picture itself, without an EXIF rotation."
        )


def box_around(points: np.ndarray, margin: float = 0.0) -> Box:
    """Around the finite ones of (n, 2) points. Without two of them, it has no area."""
    if not len(points := points[np.isfinite(points).all(1)]):
        return 0, 0, 0, 0
    reach = margin * np.ptp(points, axis=0).max()
    return (*(points.min(0) - reach).tolist(), *(points.max(0) + reach).tolist())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FootageError(f"Cannot read the labels in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FootageError(f'{path} is not UTF-8 text. Save the labels as "CSV UTF-8" or as COCO JSON.') from None
