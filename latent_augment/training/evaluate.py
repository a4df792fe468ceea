"""Scoring a model on footage that it has not seen."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from latent_augment.arrays import CPU
from latent_augment.checkpoint import Weights, load_model
from latent_augment.errors import FootageError
from latent_augment.footage import Track, load_footage
from latent_augment.model import Model
from latent_augment.training.examples import records_folder
from latent_augment.training.inputs import PathLike, as_paths, cache_folder, locator_of
from latent_augment.training.pairs import build_pairs, choose_pairs
from latent_augment.training.scores import PAIRS, score


def evaluate(
    data: PathLike | Sequence[PathLike],
    weights: Weights,
    *,
    boxes: PathLike | None = None,
    cache: PathLike | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """The errors to the real later frame of `model`, `copy` and `random_warp`, with `pairs` and `beats_baselines`."""
    model, cache = load_model(weights, CPU), cache_folder(cache)
    footage = load_footage(
        as_paths(data),
        cache=cache,
        boxes=None if boxes is None else Path(boxes),
        locate=None if boxes else locator_of(weights),
        progress=progress,
    )
    scores = score_tracks(model, footage.tracks, records_folder(cache, footage, model.config) / "all.bin")
    if scores is None:
        raise FootageError("No two frames can be matched. Give footage in which the object moves a little at a time.")
    return scores


def score_tracks(model: Model, tracks: Sequence[Track], records: Path) -> dict[str, Any] | None:
    """None if the tracks give no pair."""
    pairs = build_pairs(records, choose_pairs(tracks, PAIRS), model.config, progress=False)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return score(model, pairs) if len(pairs) else None
