"""What training sees of the footage. Boxes are xyxy pixel edges in the cached frames."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from latent_augment.footage.tracking.outlines import Outline

MOST_ALIGNED = 0.7  # the mean resultant length of the axes, which is 1 if all lie alike


def evenly(count: int, most: int) -> list[int]:
    """At most so many of the numbers below `count`, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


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
    headings: np.ndarray  # (T,) the angle of its long axis, or NaN
    outlines: np.ndarray  # (T,) the `Outline` that is nearest in time, or None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: slice) -> Track:
        first, stop, _ = frames.indices(len(self))
        others = self.other_boxes[(self.other_boxes[:, 0] >= first) & (self.other_boxes[:, 0] < stop)]
        parts = {
            name: getattr(self, name)[frames] for name in ("times", "boxes", "camera", "spans", "headings", "outlines")
        }
        return replace(self, other_boxes=others - np.float32(first) * np.eye(1, 5, dtype=np.float32), **parts)

    def frame(self, index: int) -> np.ndarray:
        """(H, W, 3) uint8 RGB, read from the disk cache."""
        return read_frame(self.store, self.spans[index])

    def grey(self, index: int) -> np.ndarray:
        return cv2.cvtColor(self.frame(index), cv2.COLOR_RGB2GRAY)

    def own_outline(self, index: int) -> Outline | None:
        """The one that was drawn on this very frame."""
        outline = self.outlines[index]
        return outline if outline and outline.time == self.times[index] else None

    def others(self, index: int) -> np.ndarray:
        """(n, 4) float32: the other known objects in that frame."""
        return self.other_boxes[self.other_boxes[:, 0] == index % len(self), 1:]


@dataclass(frozen=True)
class Footage:
    name: str  # of the folders or files that it came from
    method: str  # by which most objects were found: a key of `finding.METHODS`
    cache: Path
    tracks: list[Track]  # two frames or more each. There are none if the footage is photos alone
    stills: list[Track]  # one frame each
    backgrounds: list[Track]  # frames without the object. Their boxes are the whole picture
    skipped: list[tuple[str, str]]  # file and reason
    fills_frame: bool  # the object always fills the frame, or nearly. Every box is then the whole picture
    fingerprint: str  # a digest of the frames, boxes and names. Copying or touching the files does not change it
    seconds: dict[str, float]  # that loading it took, by the kind of work

    @property
    def is_varied(self) -> bool:
        """Whether the object may be seen before many sceneries, which makes it harder to learn to find."""
        return self.method not in ("background", "motion")

    @property
    def any_heading(self) -> bool:
        """Whether the objects lie at all angles, as animals do that are filmed from above."""
        angles = np.concatenate([track.headings for track in self.tracks or self.stills])
        known = angles[np.isfinite(angles)]
        return len(known) > len(angles) / 2 and bool(abs(np.exp(2j * known).mean()) < MOST_ALIGNED)
