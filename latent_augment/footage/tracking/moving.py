"""What moves in a shot, once the camera's motion is cancelled."""

from collections.abc import Sequence

import cv2
import numpy as np

INTERVAL = 0.5  # seconds between the frames compared, so that slow motion shows
CHANGE = 8  # grey levels
MISALIGNMENT = 0.3  # of the local contrast: the change at an edge that an imperfect camera estimate explains
REACH = 0.08  # of the frame's long side: changes this close belong to one object
FEWEST_PIXELS = 20  # a codec leaves smaller specks where the camera moves


def find_moving(frames: Sequence[np.ndarray], times: np.ndarray, camera: np.ndarray) -> list[np.ndarray]:
    """For each small RGB frame, (n, 4) boxes around what moves, in fractions of the frame, the largest first."""
    smooth = [cv2.GaussianBlur(frame, (3, 3), 0) for frame in frames]
    last = len(frames) - 1
    boxes = []
    for n, time in enumerate(times):
        earlier = max(0, min(n - 1, int(np.searchsorted(times, time - INTERVAL))))
        later = min(last, max(n + 1, int(np.searchsorted(times, time + INTERVAL)) - 1))
        changed = np.zeros(frames[n].shape[:2], np.uint8)
        for other in {earlier, later} - {n}:
            changed |= _changed(smooth[n], smooth[other], camera[other] @ np.linalg.inv(camera[n]))
        boxes.append(_boxes_around(changed))
    return boxes


def _changed(frame: np.ndarray, other: np.ndarray, to_other: np.ndarray) -> np.ndarray:
    height, width = frame.shape[:2]
    square, flags = np.ones((3, 3), np.uint8), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(other, to_other[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    seen = cv2.warpAffine(np.ones((height, width), np.uint8), to_other[:2], (width, height), flags=flags)
    difference = cv2.subtract(frame, aligned, dtype=cv2.CV_16S)
    exposure = np.median(difference[::4, ::4], axis=(0, 1))
    contrast = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, square)
    excess = cv2.addWeighted(cv2.convertScaleAbs(difference - exposure.astype(np.int16)), 1, contrast, -MISALIGNMENT, 0)
    red, green, blue = cv2.split(excess)
    return np.where(cv2.max(cv2.max(red, green), blue) > CHANGE, cv2.erode(seen, square, iterations=2), 0)


def _boxes_around(changed: np.ndarray) -> np.ndarray:
    height, width = changed.shape
    changed = cv2.medianBlur(changed, 3)
    reach = int(REACH * max(height, width)) | 1
    count, blobs = cv2.connectedComponents(cv2.dilate(changed, np.ones((reach, reach), np.uint8)))
    blobs *= changed
    areas = np.bincount(blobs[blobs > 0].astype(int), minlength=count)
    boxes = []
    for blob in np.argsort(-areas):
        if areas[blob] >= max(FEWEST_PIXELS, areas.max() / 4):
            x, y, across, down = cv2.boundingRect((blobs == blob).astype(np.uint8))
            boxes.append([x, y, x + across, y + down])
    return np.reshape(boxes, (-1, 4)) / [width, height, width, height]
