"""Boxes seen at some moments of a shot -> each object's box in every frame."""

from collections.abc import Sequence

import numpy as np

Sighting = tuple[float, np.ndarray]  # seconds, and (n, 4) boxes

SPEED = 2.0  # object sizes a second by which a box may move and still be the same object, beyond one size
HOLD = 0.07  # seconds for which a box holds before its first sighting and after its last


def link(sightings: Sequence[Sighting], times: np.ndarray, longest_gap: float) -> np.ndarray:
    """(objects, T, 4): boxes interpolated in time, NaN where an object is not known."""
    paths: list[list[Sighting]] = []
    for time, boxes in sightings:
        recent = [path for path in paths if time - path[-1][0] <= longest_gap]
        costs = [
            (cost, p, b)
            for p, path in enumerate(recent)
            for b, box in enumerate(boxes)
            if (cost := _distance(path[-1][1], box)) < 1 + SPEED * (time - path[-1][0])
        ]
        free_paths, free_boxes = set(range(len(recent))), set(range(len(boxes)))
        for _, p, b in sorted(costs):
            if p in free_paths and b in free_boxes:
                recent[p].append((time, boxes[b]))
                free_paths.remove(p)
                free_boxes.remove(b)
        paths += [[(time, boxes[b])] for b in sorted(free_boxes)]
    objects = np.full((len(paths), len(times), 4), np.nan, np.float32)
    for path, known in zip(paths, objects, strict=True):
        seen = [time for time, _ in path]
        during = (times >= seen[0] - HOLD) & (times <= seen[-1] + HOLD)
        for edge, values in enumerate(np.transpose([box for _, box in path])):
            known[during, edge] = np.interp(times[during], seen, values)
    return objects


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between the centres, in sizes of the larger box, plus the change in size."""
    sizes = [float(max(box[2] - box[0], box[3] - box[1])) for box in (first, second)]
    shift = np.hypot(*(first[:2] + first[2:] - second[:2] - second[2:])) / 2
    return float(shift / max(sizes) + np.log(max(sizes) / min(sizes)))


def steady(boxes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T, 4) boxes around motion, made to frame the object: at any one moment only a part of it may move."""
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    known = np.isfinite(boxes[:, 0])
    size = np.quantile(sizes[known], 0.8, axis=0) if known.any() else np.ones(2)
    result = boxes.copy()
    for n in np.flatnonzero(known):
        # Frames in which the whole object moves say most about its centre.
        nearness = np.exp(-(((times[known] - times[n]) / 0.3) ** 2))
        weights = nearness * np.minimum(sizes[known] / size, 1).prod(axis=1) ** 2
        centre = np.average(centres[known], axis=0, weights=weights)
        result[n] = *(centre - size / 2), *(centre + size / 2)
    return result
