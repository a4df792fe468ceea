"""One object's outline in one frame."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from pycocotools import mask as run_lengths


class Outline(NamedTuple):
    time: float  # of its frame
    box: np.ndarray  # xyxy
    packed: Any  # the frame's mask, as COCO's run lengths
    heading: float = np.nan  # the angle of its long axis, if it has one
    is_rough: bool = False  # good enough to find the object by, but not to learn its edge from

    @property
    def mask(self) -> np.ndarray:
        """(H, W) uint8: 255 on the object."""
        return np.ascontiguousarray(run_lengths.decode(self.packed)) * np.uint8(255)


def pack(mask: np.ndarray) -> Any:
    return run_lengths.encode(np.asfortranarray(mask, np.uint8))


def largest_blob(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Its xyxy box and its mask, if there is one."""
    _, blobs, figures, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if len(figures) < 2:
        return None
    x, y, width, height, _ = figures[largest := 1 + figures[1:, -1].argmax()]
    return np.array([x, y, x + width, y + height], float), blobs == largest
