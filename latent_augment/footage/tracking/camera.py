"""The camera's own motion through a shot, from the frames' outer ring."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

RING = 0.2  # of the width and of the height
STILL = 0.08  # pixels: a smaller step is the estimate's noise
FEWEST_POINTS = 10
PLAIN = 5  # grey levels of standard deviation in a corner without texture


def follow_camera(greys: Sequence[np.ndarray]) -> np.ndarray:
    """(T, 3, 3): the similarity from the first frame to each, in pixel centres. Identity without evidence."""
    path = np.tile(np.eye(3), (len(greys), 1, 1))
    top, bottom, left, right = _inside_black_bars(greys)
    pictures = [np.ascontiguousarray(grey[top:bottom, left:right]) for grey in greys]
    if min(pictures[0].shape) < 24 or np.quantile([_plain_corners(picture) for picture in pictures], 0.75) >= 3:
        return path  # on a plain backdrop, all that could be followed is the object
    offset = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    for n, (before, after) in enumerate(pairwise(pictures)):
        path[n + 1] = offset @ _step(before, after) @ np.linalg.inv(offset) @ path[n]
    return path


def _inside_black_bars(greys: Sequence[np.ndarray]) -> tuple[int, int, int, int]:
    """Top, bottom, left and right of a letterboxed picture: bars lie on two opposite sides only."""
    lit = np.max(greys, axis=0) > 12
    height, width = lit.shape
    rows, columns = (np.flatnonzero(lit.mean(axis) > 0.9).tolist() for axis in (1, 0))
    if len(rows) and lit[:, 0].any() and not lit[0].any():
        return rows[0] + 1, max(rows[-1], rows[0] + 2), 0, width
    if len(columns) and lit[0].any() and not lit[:, 0].any():
        return 0, height, columns[0] + 1, max(columns[-1], columns[0] + 2)
    return 0, height, 0, width


def _plain_corners(grey: np.ndarray) -> int:
    side = max(3, min(grey.shape) // 10)
    ends = (slice(side), slice(-side, None))
    return sum(cv2.meanStdDev(grey[rows, columns])[1].item() < PLAIN for rows in ends for columns in ends)


def _step(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    height, width = before.shape
    ring = np.full_like(before, 255)
    ring[int(RING * height) : int((1 - RING) * height), int(RING * width) : int((1 - RING) * width)] = 0
    starts = cv2.goodFeaturesToTrack(before, 100, 0.003, max(height, width) / 24, mask=ring)
    if starts is None or len(starts) < FEWEST_POINTS:
        return np.eye(3)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), winSize=(11, 11), maxLevel=3)
    starts, ends = starts[found == 1], ends[found == 1]
    if len(starts) < FEWEST_POINTS:
        return np.eye(3)
    step, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=0.5)
    if step is None:
        return np.eye(3)
    witnesses = starts[agree[:, 0] == 1]
    # An object that reaches into the ring does so in a few places; the background is all around.
    cells = {(int(4 * x / width), int(4 * y / height)) for x, y in witnesses.tolist()}
    moved = np.abs(witnesses @ step[:, :2].T + step[:, 2] - witnesses).max(initial=0)
    if len(witnesses) < max(FEWEST_POINTS, 0.4 * len(starts)) or len(cells) < 6 or moved < STILL:
        return np.eye(3)
    return np.vstack([step, [0, 0, 1]])


def to_frame_pixels(path: np.ndarray, small: tuple[int, ...], large: tuple[int, ...]) -> np.ndarray:
    """(T, 2, 3): a path found on frames of shape `small`, in pixel edges of frames of shape `large`."""
    scale = max(large[:2]) / max(small[:2])
    enlarge = np.array([[scale, 0, scale / 2], [0, scale, scale / 2], [0, 0, 1]])
    return (np.eye(3) + enlarge @ (path - np.eye(3)) @ np.linalg.inv(enlarge))[:, :2]
