"""Which way of finding the object serves each shot: the user's labels, a locator, or the footage itself."""

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from latent_augment.footage.reading.cache import short_hash
from latent_augment.footage.tracking import objects, teacher
from latent_augment.footage.tracking.objects import Locate, Shot
from latent_augment.footage.tracking.outlines import largest_blob

LABELS, LOCATOR = "your labels", "a model's locator"
TAUGHT = "a pretrained teacher's outline"
HAND_HELD, MOST_HELD = 0.2, 0.25  # the teacher serves if the camera travels so far in this share of the frames
TAUGHT_FRAMES, FEWEST_TAUGHT = 200, 3  # in all, and in each shot
BACKGROUND, MOTION, WHOLE = "its difference from the median frame", "its motion", "the whole picture, which it fills"


def find_objects(
    shots: Sequence[Shot], locate: Locate | None, *, only_labelled: bool, progress: bool
) -> tuple[list[np.ndarray], bool, str]:
    """Each shot's (objects, T, 4) boxes; whether the object fills the frame; the method that served most frames."""
    found: dict[int, tuple[str, np.ndarray]] = {}
    for n, shot in enumerate(tqdm(shots, "Finding the object", disable=not progress)):
        if len(shot.labels) > (not shot.is_still) or (only_labelled and not locate):
            found[n] = LABELS, objects.from_labels(shot)
        elif locate:
            found[n] = LOCATOR, objects.from_locator(shot, locate)
        elif (boxes := objects.from_background(shot)) is not None:
            found[n] = BACKGROUND, boxes
    if not locate and not only_labelled:
        found |= _taught({n: shot for n, shot in enumerate(shots) if n not in found and not shot.is_still}, progress)
    rest = {n: shot for n, shot in enumerate(shots) if n not in found}

    frames = Counter[str]({MOTION: sum(len(shot.rows) for shot in rest.values() if not shot.is_still)})
    for n, (method, _) in found.items():
        frames[method] += len(shots[n].rows) * (not shots[n].is_still)
    ((method, _),) = frames.most_common(1)
    if method == MOTION:
        fills_frame = objects.motion_fills_frame(list(rest.values()))
    else:
        fills_frame = method != TAUGHT and objects.boxes_fill_frame(
            [shots[n] for n in found], [boxes for _, boxes in found.values()]
        )
    results = []
    for n, shot in enumerate(shots):
        if n not in found:
            results.append(shot.whole_picture() if fills_frame else objects.from_motion(shot))
        else:
            boxes = found[n][1]
            results.append(np.where(np.isfinite(boxes).any(0), shot.whole_picture(), np.nan) if fills_frame else boxes)
    return results, fills_frame, WHOLE if fills_frame and method == MOTION else method


def _taught(shots: dict[int, Shot], progress: bool) -> dict[int, tuple[str, np.ndarray]]:
    """Where the camera travels, near things slide past far ones, and motion says little about the object."""
    total = sum(len(shot.rows) for shot in shots.values())
    held = sum(len(shot.rows) for shot in shots.values() if shot.camera_travel > HAND_HELD)
    if held <= MOST_HELD * total:
        return {}
    chosen = []
    for shot in shots.values():
        count = max(FEWEST_TAUGHT, round(TAUGHT_FRAMES * len(shot.rows) / total))
        chosen += [(shot, row) for row in np.unique(np.linspace(0, len(shot.rows) - 1, count).astype(int)).tolist()]
    key = short_hash([(str(shot.clip.digest), int(shot.rows["number"][row])) for shot, row in chosen])
    path = chosen[0][0].clip.store.parents[1] / key / "outlines.npz"
    if (maps := teacher.outline([functools.partial(shot.frame, row) for shot, row in chosen], path, progress)) is None:
        return {}
    for (shot, row), scores in zip(chosen, maps, strict=True):
        shot.outlines[row] = largest_blob(scores, shot.rows["size"][row])
    return {n: (TAUGHT, objects.from_outlines(shot, np.inf)) for n, shot in shots.items()}
