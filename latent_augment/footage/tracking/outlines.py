"""The objects in a mask, in the form that tracks keep."""

from typing import NamedTuple

import cv2
import numpy as np

OUTLINE_SIZE, OUTLINE_CONTEXT = 32, 1.5  # pixels across a kept outline; its side, in longer sides of the box


class Outline(NamedTuple):
    box: np.ndarray  # xyxy
    heading: float  # the angle of its long axis, or NaN if it is round
    mask: np.ndarray  # (OUTLINE_SIZE, OUTLINE_SIZE) uint8, over the square that `mask_to_frame` places


def mask_to_frame(box: np.ndarray) -> np.ndarray:
    """The 3 x 3 map from an outline's mask to its frame, in pixel edges."""
    side = OUTLINE_CONTEXT * (box[2:] - box[:2]).max()
    left, top = (box[:2] + box[2:] - side) / 2
    return np.array([[side / OUTLINE_SIZE, 0, left], [0, side / OUTLINE_SIZE, top], [0, 0, 1]])


def outline_of(mask: np.ndarray, box: np.ndarray, heading: float = np.nan) -> Outline:
    matrix = mask_to_frame(box)[:2] @ [[0.25, 0, 0.125], [0, 0.25, 0.125], [0, 0, 1]] - [0, 0, 0.5]
    fine = cv2.warpAffine(mask.astype(np.uint8) * 255, matrix, (4 * OUTLINE_SIZE,) * 2, flags=cv2.WARP_INVERSE_MAP)
    return Outline(box, heading, cv2.resize(fine, (OUTLINE_SIZE,) * 2, interpolation=cv2.INTER_AREA))


def largest_blob(scores: np.ndarray, size: np.ndarray) -> list[Outline]:
    """The outline, if there is one, in a coarse map that is above 0 on objects, in a frame of that width and height."""
    mask = cv2.resize(scores, size.tolist(), interpolation=cv2.INTER_CUBIC) > 0
    _, blobs, figures, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if len(figures) < 2:
        return []
    x, y, width, height, _ = figures[largest := 1 + figures[1:, -1].argmax()]
    return [outline_of(blobs == largest, np.array([x, y, x + width, y + height], float))]
