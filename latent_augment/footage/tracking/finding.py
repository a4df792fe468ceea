"""Which way of finding the object serves each shot: the user's labels, a locator, or the footage itself."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from latent_augment.footage.tracking import objects, teaching
from latent_augment.footage.tracking.objects import Locate, Shot

METHODS = {
    "labels": "your labels",
    "locator": "a model's locator",
    "background": "its difference from the median frame",
    "teacher": "a pretrained teacher's outline",
    "motion": "its motion",
    "whole": "the whole picture, which it fills",
}
HAND_HELD, MOST_HELD = 0.2, 0.25  # the teacher serves if the camera travels so far in this share of the frames

Found = dict[int, tuple[str, np.ndarray]]  # by the shot's number: the method, and (objects, T, 4) boxes


def box_objects(
    shots: Sequence[Shot], locate: Locate | None, *, only_labelled: bool, taught_frames: int, progress: bool
) -> tuple[list[np.ndarray], bool, str]:
    """Each shot's (objects, T, 4) boxes; whether the object fills the frame; the method that served most frames."""
    found: Found = {}
    for n, shot in enumerate(tqdm(shots, "Finding the object", disable=not progress)):
        if shot.has_labels or (only_labelled and not locate):
            found[n] = "labels", objects.from_labels(shot)
        elif locate:
            found[n] = "locator", objects.from_locator(shot, locate)
        elif (boxes := objects.from_background(shot)) is not None:
            found[n] = "background", boxes
    found |= _taught(shots, found, taught_frames, progress)
    rest = {n: shot for n, shot in enumerate(shots) if n not in found}

    filmed = [n for n, shot in enumerate(shots) if not shot.is_still] or list(found)
    frames = Counter[str](motion=0)
    for n in filmed:
        frames[found[n][0] if n in found else "motion"] += len(shots[n].rows)
    ((method, _),) = frames.most_common(1)
    if method == "motion":
        fills_frame = objects.motion_fills_frame(list(rest.values()))
    else:
        fills_frame = method != "teacher" and not all(shot.is_still for shot in shots)
        fills_frame = fills_frame and objects.boxes_fill_frame(
            [shots[n] for n in found], [f[1] for f in found.values()]
        )
    results = []
    for n, shot in enumerate(shots):
        if n not in found:
            results.append(shot.whole_picture() if fills_frame else objects.from_motion(shot))
        else:
            boxes = found[n][1]
            results.append(np.where(np.isfinite(boxes).any(0), shot.whole_picture(), np.nan) if fills_frame else boxes)
    return results, fills_frame, "whole" if fills_frame and method == "motion" else method


def _taught(shots: Sequence[Shot], found: Found, count: int, progress: bool) -> Found:
    """The teacher finds what is like the labelled stills. Without any, it serves where motion says little."""
    rest = {n: shot for n, shot in enumerate(shots) if n not in found}
    films = [shot for shot in rest.values() if not shot.is_still]
    labelled = [shots[n] for n, (method, _) in found.items() if method == "labels" and shots[n].is_still]
    # Where the camera travels, near things slide past far ones.
    held = sum(len(shot.rows) for shot in films if shot.camera_travel > HAND_HELD)
    only_stills = all(shot.is_still for shot in shots)
    wanted = only_stills or (labelled and films) or held > MOST_HELD * sum(len(shot.rows) for shot in films)
    if not (rest and wanted and teaching.outline_salient(list(rest.values()), labelled, count, progress)):
        return {}
    return {n: ("teacher", objects.from_outlines(shot, np.inf)) for n, shot in rest.items()}
