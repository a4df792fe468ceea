"""Frozen frames, scene cuts, and numbered pictures that are no sequence. All work on small RGB frames."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from latent_augment.footage.reading.frames import fit_size

FROZEN = 4  # grey levels by which a codec's noise may change a repeated frame
THUMBNAIL = 64

# On the scale of `mismatch`.
CERTAIN_CUT = 0.5
CERTAIN_CUT_IN_PICTURES = 0.9  # numbered pictures may be tens of degrees apart
ALIKE, POSSIBLE_CUT = 0.08, 0.16  # A lamp's flicker lies between the two.
SPIKE = 3.0  # a possible cut is one if it mismatches this many times more than the steps around it


def is_frozen(before: np.ndarray, after: np.ndarray, *, in_video: bool) -> bool:
    if in_video:  # a codec goes on refining the detail of a repeated frame
        before, after = cv2.blur(before, (5, 5)), cv2.blur(after, (5, 5))
    return before.shape == after.shape and cv2.norm(before, after, cv2.NORM_INF) <= FROZEN


def mismatch(before: np.ndarray, after: np.ndarray) -> float:
    """The difference that motion does not explain, relative to the frames' contrast: near 0 within a shot."""
    width, height = (max(side, 32) for side in fit_size(before.shape[1], before.shape[0], THUMBNAIL))
    first, second = (cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA) for frame in (before, after))
    contrast = (cv2.meanStdDev(first)[1].mean() + cv2.meanStdDev(second)[1].mean()) / 2 + 5
    plain = cv2.norm(first, second, cv2.NORM_L1) / first.size / contrast
    if plain < ALIKE:
        return float(plain)
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (first, second)]
    flow = estimator.calc(greys[0], greys[1], np.zeros((height, width, 2), np.float32))
    places = np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0) + flow
    moved = cv2.remap(second, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return float(min(plain, cv2.norm(first, moved, cv2.NORM_L1) / first.size / contrast))


def _distance(before: np.ndarray, after: np.ndarray, *, in_pictures: bool) -> float:
    """The mismatch. Pictures may be too far apart for optical flow, so there the same colours count as a match too."""
    if before.shape != after.shape:
        return np.inf
    distance = mismatch(before, after)
    if in_pictures and distance > ALIKE:
        first, second = (cv2.calcHist([frame], [0, 1, 2], None, [6] * 3, [0, 256] * 3) for frame in (before, after))
        return min(distance, float(np.abs(first - second).sum() / first.sum()))
    return distance


def find_cuts(frames: Sequence[np.ndarray], *, may_be_unrelated: bool) -> np.ndarray:
    """(T - 1,) bool: whether a cut follows each frame. Unrelated pictures have a cut after every one."""
    steps = np.array([_distance(a, b, in_pictures=may_be_unrelated) for a, b in pairwise(frames)])
    if may_be_unrelated and len(steps) and (np.median(steps) > CERTAIN_CUT or _order_means_nothing(frames, steps)):
        return np.ones(len(steps), bool)
    cuts = steps > (CERTAIN_CUT_IN_PICTURES if may_be_unrelated else CERTAIN_CUT)
    for n in np.flatnonzero(~cuts & (steps > POSSIBLE_CUT)):
        around = np.concatenate([steps[max(n - 3, 0) : n], steps[n + 1 : n + 4]])
        cuts[n] = len(around) > 1 and steps[n] > SPIKE * np.median(around)
    return cuts


def _order_means_nothing(frames: Sequence[np.ndarray], steps: np.ndarray) -> bool:
    """Whether neighbours differ, and by nearly as much as distant pictures do, as portraits from one studio would."""
    typical = np.median(steps)
    if len(frames) < 20 or typical < POSSIBLE_CUT:  # a short turn in large steps would look the same
        return False
    starts = range(0, len(frames), max(1, len(frames) // 32))
    pairs = [(frames[n], frames[(n + len(frames) // 3) % len(frames)]) for n in starts]
    return bool(typical > 0.7 * np.median([_distance(a, b, in_pictures=True) for a, b in pairs]))
