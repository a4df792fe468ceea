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
    group: str  # the unit of the validation split and of balanced sampling
    times: np.ndarray  # (T,) seconds, rising
    boxes: np.ndarray  # (T, 4) float32. They may reach beyond the frame
    camera: np.ndarray
    """(T, 2, 3) float32: the similarity that takes a background point from the shot's first frame to each frame."""
    store: Path
    spans: np.ndarray  # (T, 2): each frame's offset and length in `store`
    other_boxes: np.ndarray  # (n, 5): the frame's index in this track, then the box of another object in it

    def __len__(self) -> int:
        return len(self.times)

    def frame(self, index: int) -> np.ndarray:
        """(H, W, 3) uint8 RGB, read from the disk cache."""
        return read_frame(self.store, self.spans[index])

    def grey(self, index: int) -> np.ndarray:
        return cv2.cvtColor(self.frame(index), cv2.COLOR_RGB2GRAY)

    def others(self, index: int) -> np.ndarray:
        """(n, 4) float32: the other known objects in that frame."""
        return self.other_boxes[self.other_boxes[:, 0] == index % len(self), 1:]


@dataclass(frozen=True)
class Footage:
    name: str  # of the folders or files that it came from
    cache: Path
    tracks: list[Track]  # two frames or more each
    stills: list[Track]  # one frame each
    backgrounds: list[Track]  # frames without the object. Their boxes are the whole picture
    skipped: list[tuple[str, str]]  # file and reason
    fills_frame: bool  # the object always fills the frame, or nearly. Every box is then the whole picture
    fingerprint: str  # a digest of the frames, boxes and names. Copying or touching the files does not change it
