"""How well a model finds and outlines the objects of frames that it has not seen."""

from collections.abc import Sequence

import numpy as np
import torch

from latent_augment.data.outline_views import outlined_frames
from latent_augment.data.tiles import cut
from latent_augment.footage.track import Track, evenly
from latent_augment.model.base import Model

FRAMES = 96


def finding_scores(model: Model, tracks: Sequence[Track]) -> dict[str, float | None]:
    """The share of frames in which the locator has a centre in the track's box, and the outline's mean IoU."""
    frames = [(track, n) for track in tracks for n in range(len(track))] if model.locator else []
    outlined = outlined_frames(tracks) if model.outliner else []
    scores = {
        name: [measure(model, *cases[at]) for at in evenly(len(cases), FRAMES)]
        for name, measure, cases in (("found", _is_found, frames), ("outline", _overlap, outlined))
    }
    return {name: round(float(np.mean(values)), 2) if values else None for name, values in scores.items()}


def _is_found(model: Model, track: Track, n: int) -> float:
    centres = model.locate_in_array(track.frame(n)).reshape(-1, 2, 2).mean(1)
    return ((centres > track.boxes[n, :2]) & (centres < track.boxes[n, 2:])).all(1).any()


def _overlap(model: Model, track: Track, n: int) -> float:
    images = torch.from_numpy(track.frame(n)).permute(2, 0, 1)[None]
    windows, logits = model.outlines(images, model.windows(images, torch.tensor(track.boxes[None, n : n + 1])))
    (left, top, side), ours = windows[0, 0].tolist(), logits[0, 0].numpy() > 0
    place = np.array([[side / 2, 0, left + side / 2], [0, side / 2, top + side / 2], [0, 0, 1]])
    theirs = cut(track.outlines[n].mask, place, len(ours)) > 127
    return int((ours & theirs).sum()) / max(int((ours | theirs).sum()), 1)
