"""One picture's labels in one form, and what `apply` asks of a label format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from latent_augment.functional import Warp, warp_boxes, warp_masks, warp_points
from latent_augment.transforms.samples.layouts import from_array

Size = tuple[int, int]  # width and height

SPACING = 3.0  # pixels between the points at which a polygon's edges may bend
LONGEST_EDGE = 2**13  # such points


@dataclass
class Marks:
    """In pixels of the upright picture. Boxes and polygons use pixel edges, and points pixel centres."""

    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # NaN where one is missing
    polygons: list[np.ndarray] = field(default_factory=list)
    masks: list[np.ndarray] = field(default_factory=list)  # (H, W)
    bends: bool = True  # whether polygons may get more points
    poses: list[int] = field(default_factory=list)  # how many of the points each individual has, in their order

    def as_labels(self, size: Size) -> dict[str, list[torch.Tensor]]:
        """As `Augmenter.warp` takes them. Each polygon is a mask."""
        planes = [mask != 0 for mask in self.masks] + [filled([polygon], size) for polygon in self.polygons]
        masks = np.array(planes, bool).reshape(-1, *size[::-1])
        parts = {"boxes": self.boxes, "points": self.points, "masks": masks}
        return {kind: [torch.from_numpy(values)[None]] for kind, values in parts.items()}

    def moved(self, warp: Warp) -> Marks:
        """Boxes and polygons that move end at the picture's edge. A point that leaves the picture becomes NaN."""
        size = np.array((warp.size or ())[::-1])
        boxes, points = (
            follow(torch.from_numpy(values)[None], warp)[0].numpy()
            for follow, values in ((warp_boxes, self.boxes), (warp_points, self.points))
        )
        boxes = np.where(boxes == self.boxes, boxes, boxes.clip(0, np.tile(size, 2)))
        inside, was_inside = (((at >= -0.5) & (at <= size - 0.5)).all(1, keepdims=True) for at in (points, self.points))
        masks = [warp_masks(from_array(mask)[None], warp)[0].numpy() for mask in self.masks]
        polygons = [_bent(polygon, warp, size, LONGEST_EDGE if self.bends else 1) for polygon in self.polygons]
        return Marks(boxes, np.where(was_inside & ~inside, np.nan, points), polygons, masks, poses=self.poses)


def filled(polygons: Sequence[np.ndarray], size: Size) -> np.ndarray:
    canvas = Image.new("1", size)
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon((polygon - 0.5).round().ravel().tolist(), fill=1)
    return np.array(canvas)


def _bent(polygon: np.ndarray, warp: Warp, size: np.ndarray, most: int) -> np.ndarray:
    """With its own corners, and up to `most` points on each edge that bends."""
    edges = np.roll(polygon, -1, 0) - polygon
    counts = np.ceil(np.linalg.norm(edges, axis=1) / SPACING).clip(1, most).astype(int)
    shares = np.concatenate([np.arange(count) / count for count in counts])
    fine = polygon.repeat(counts, 0) + shares[:, None] * edges.repeat(counts, 0)
    moved = warp_points(torch.from_numpy(fine)[None], warp, origin=0)[0].numpy()
    stays = (moved == fine).all(1)
    is_straight = stays & np.roll(stays, 1) & np.roll(stays, -1) & (shares > 0)
    return np.where(stays[:, None], fine, moved.clip(0, size))[~is_straight]


class Entry:
    """The labels of one picture."""

    own_file: Path | None = None  # that holds them, if it holds no others

    def marks(self, size: Size) -> Marks:
        raise NotImplementedError

    def variant(self, moved: Marks, size: Size, tag: str) -> Any:
        """Those of the variant whose name ends in `tag`: the bytes of its own file, or its part of a shared one."""
        raise NotImplementedError


@dataclass
class LabelSet:
    root: Path  # the label file or folder
    entries: dict[Path, Entry] = field(default_factory=dict)  # by picture
    notes: list[Path] = field(default_factory=list)  # files that are copied as they are, such as the classes' names
    shared: list[Path] = field(default_factory=list)  # files with the labels of many pictures
    unmatched: list[str] = field(default_factory=list)  # names in the labels that fit no picture

    def write_shared(self, variants: Sequence[Any]) -> Iterator[tuple[Path, bytes]]:
        """The new content of each shared file."""
        yield from ()


def tagged(name: str, tag: str) -> str:
    """A file's name or path with the tag before its suffix."""
    stem, dot, suffix = name.rpartition(".")
    return f"{stem}{tag}{dot}{suffix}" if dot else name + tag
