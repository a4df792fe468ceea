"""Objects that travel before a fixed camera: their outlines are where a frame differs from the median frame."""

from collections.abc import Callable

import cv2
import numpy as np

from latent_augment.footage.track import evenly
from latent_augment.footage.tracking.outlines import Outline, pack

SAMPLES = 48  # frames in the median
LEAST_CONTRAST = 15  # grey levels
ELONGATED = 1.3  # An object has a heading if it is this many times as long as it is wide.
LEAST_AREA = 12  # pixels
MOST_FAINT = 3.0  # times its area may change faintly. With more, it is only the bright part of something that moves
LEAST_TRAVEL = 5.0  # times its own area: an object that covers less ground is part of the median

Read = Callable[[int], np.ndarray]  # a frame's index -> its pixels


def find_outlines(read: Read, times: np.ndarray) -> list[list[Outline]] | None:
    """Each frame's objects, or None if no object travels."""
    samples = np.array([read(n) for n in evenly(len(times), SAMPLES)])
    median = np.median(samples, axis=0).astype(np.uint8)
    differences = np.array([_difference(sample, median) for sample in samples])
    threshold = max(LEAST_CONTRAST, 0.4 * float(np.median(differences.max((1, 2)))))
    masks = differences > threshold
    area, faint = (np.median(part.sum((1, 2))) for part in (masks, differences > threshold / 3))
    body = float(
        np.median([cv2.connectedComponentsWithStats(m.view(np.uint8))[2][1:, -1].max(initial=0) for m in masks])
    )
    if body < LEAST_AREA or masks.any(0).sum() < LEAST_TRAVEL * area or faint > MOST_FAINT * area:
        return None
    return [_objects(_difference(read(n), median) > threshold, body, time) for n, time in enumerate(times)]


def _difference(frame: np.ndarray, median: np.ndarray) -> np.ndarray:
    exposure = np.median(frame[::8, ::8].astype(np.int16) - median[::8, ::8], axis=(0, 1))
    red, green, blue = cv2.split(cv2.absdiff(cv2.subtract(frame, (*exposure.tolist(), 0)), median))  # type: ignore[call-overload]
    return cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3))


def _objects(mask: np.ndarray, body: float, time: float) -> list[Outline]:
    """Blobs of about the typical area, each in a square as long as it is, since that does not change as it turns."""
    # Tails and antennae would swing the axis.
    thin = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(0.2 * body**0.5) | 1,) * 2)
    contours = cv2.findContours(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, thin), cv2.RETR_EXTERNAL, 1)[0]
    found, blobs = [], cv2.connectedComponents(mask.view(np.uint8))[1]
    for contour in contours:
        moments = cv2.moments(contour)
        if (area := moments["m00"]) > body / 4:
            across, down, both = (moments[name] / area for name in ("mu20", "mu02", "mu11"))
            width, length = 4 * np.sqrt(np.linalg.eigvalsh([[across, both], [both, down]]).clip(0.1))
            centre = np.array([moments["m10"], moments["m01"]]) / area + 0.5
            heading = np.arctan2(2 * both, across - down) / 2 if length > ELONGATED * width else np.nan
            own = cv2.fillPoly((blobs == blobs[*contour[0, 0, ::-1]]).view(np.uint8), [contour], 1)
            found.append(Outline(time, np.r_[centre - length / 2, centre + length / 2], pack(own), heading))
    return found
