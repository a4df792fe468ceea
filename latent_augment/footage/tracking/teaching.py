"""Asking the teachers about some of the frames. Their answers are kept in the cache."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from latent_augment.files.atomic import atomic_write
from latent_augment.footage.reading.cache import short_hash
from latent_augment.footage.teachers import saliency, segmenter
from latent_augment.footage.track import evenly
from latent_augment.footage.tracking.objects import Shot, labelled_mask
from latent_augment.footage.tracking.outlines import Outline, largest_blob, pack

SALIENT_FRAMES, FEWEST_SALIENT, MOST_SEEDS = 200, 3, 40  # in all; in each shot; labelled stills
STILLS_PER_FRAME = 3  # The teacher sees so many more of them, since no track carries its answer to others.
MARGIN = 0.25  # of a box's longer side: how much around it the segmenter sees


def outline_salient(shots: Sequence[Shot], labelled: Sequence[Shot], count: int, progress: bool) -> bool:
    """Give the shots rough outlines of what is like the labelled stills, or else salient. False without the teacher."""
    stills, films = ([shot for shot in shots if shot.is_still == wanted] for wanted in (True, False))
    chosen = [(stills[n], 0) for n in evenly(len(stills), STILLS_PER_FRAME * count)]
    total = sum(len(shot.rows) for shot in films)
    for shot in films:
        own = max(FEWEST_SALIENT, round(count * len(shot.rows) / total))
        chosen += [(shot, row) for row in evenly(len(shot.rows), own)]
    seeds = [(labelled[n], labelled_mask(labelled[n])) for n in evenly(len(labelled), MOST_SEEDS)]
    key = [_frame_key(*frame) for frame in chosen], [(_frame_key(shot, 0), pack(mask)) for shot, mask in seeds]
    if not (path := _cache_folder(shots[0], key) / "salient.npz").exists():
        frames = (shot.frame(row) for shot, row in tqdm(chosen, "Looking for the object", disable=not progress))
        if (maps := saliency.find_salient(frames, ((shot.frame(0), mask) for shot, mask in seeds))) is None:
            return False
        with atomic_write(path) as file:
            np.savez(file, *maps)
    path.touch()
    with np.load(path) as saved:
        for (shot, row), scores in zip(chosen, saved.values(), strict=True):
            blob = largest_blob(cv2.resize(scores, shot.rows["size"][row].tolist(), interpolation=cv2.INTER_CUBIC) > 0)
            time = shot.rows["time"][row]
            shot.outlines[row] = [Outline(time, blob[0], pack(blob[1]), is_rough=True)] if blob else []
    return True


def outline_boxes(shots: Sequence[Shot], found: Sequence[np.ndarray], count: int, progress: bool) -> None:
    """Give `count` of the shots' (objects, T, 4) boxes a fine outline, first those that were seen and not inferred."""
    known = [(n, *place) for n, boxes in enumerate(found) for place in np.argwhere(np.isfinite(boxes[..., 0])).tolist()]
    known = [(n, slot, row) for n, slot, row in known if row in shots[n].outlines or not shots[n].outlines]
    load = functools.cache(segmenter.load_segmenter)
    for n, slot, row in tqdm([known[at] for at in evenly(len(known), count)], "Outlining", disable=not progress):
        shot, box = shots[n], found[n][slot, row]
        path = _cache_folder(shot, str(shot.clip.digest)) / f"{short_hash((_frame_key(shot, row), box.tolist()))}.json"
        if not path.exists():
            if load() is None:
                return
            mask = segmenter.segment(load(), shot.frame(row), box, MARGIN * max(box[2:] - box[:2]))
            with atomic_write(path) as file:
                file.write(json.dumps(None if mask is None else pack(mask), default=bytes.decode).encode())
        path.touch()
        if packed := json.loads(path.read_bytes()):
            others = [outline for outline in shot.outlines.get(row, []) if not outline.is_rough]
            shot.outlines[row] = [*others, Outline(shot.rows["time"][row], box, packed)]


def _frame_key(shot: Shot, row: int) -> tuple[str, int]:
    return str(shot.clip.digest), int(shot.rows["number"][row])


def _cache_folder(shot: Shot, key: object) -> Path:
    return shot.clip.store.parents[1] / short_hash(key)
