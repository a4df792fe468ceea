"""What training sees of the footage. Boxes are xyxy pixel edges in the cached frames."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np


def read_frame(store: Path, span: np.ndarray) -> np.ndarray:
    """The RGB frame whose JPEG lies at `span` (offset, length) in a cache file."""
    encoded = np.fromfile(store, np.uint8, count=span[1], offset=span[0])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True, eq=False)
class Track:
    """One object through one shot, or one still. It holds no pixels and no open file."""

    name: str
    group: str
    """The unit of the validation split and of balanced sampling."""
    times: np.ndarray
    """(T,) seconds, rising."""
    boxes: np.ndarray
    """(T, 4) float32. They may reach beyond the frame."""
    camera: np.ndarray
    """(T, 2, 3) float32: the similarity that takes a background point from the shot's first frame to each frame."""
    store: Path
    spans: np.ndarray
    """(T, 2): each frame's offset and length in `store`."""
    other_boxes: np.ndarray
    """(n, 5): the frame's index in this track, then the box of another object in it."""

    def __len__(self) -> int:
        return len(self.times)

    def frame(self, index: int) -> np.ndarray:
        """(H, W, 3) uint8 RGB, read from the disk cache."""
        return read_frame(self.store, self.spans[index])

    def others(self, index: int) -> np.ndarray:
        """(n, 4) float32: the other known objects in that frame."""
        return self.other_boxes[self.other_boxes[:, 0] == index % len(self), 1:]


@dataclass(frozen=True)
class Footage:
    tracks: list[Track]
    """Two frames or more each."""
    stills: list[Track]
    """One frame each."""
    backgrounds: list[Track]
    """Frames without the object. Their boxes are the whole picture."""
    skipped: list[tuple[str, str]]
    """File and reason."""
    fills_frame: bool
    """The object always fills the frame, or nearly. Every box is then the whole picture."""
    fingerprint: str
    """A digest of the frames, boxes and names. Copying or touching the files does not change it."""
