"""What a run or an evaluation reads, and where it keeps the decoded copy."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from latent_augment.checkpoint import Weights, for_inference, read_model
from latent_augment.footage.objects import Locate

PathLike = str | os.PathLike[str]


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def cache_folder(cache: PathLike | None) -> Path:
    if cache is not None:
        return Path(cache)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "latent-augment"


def locator_of(weights: Weights) -> Locate:
    """A model's way of finding its object in an RGB frame."""
    model = for_inference(read_model(weights))

    def locate(frame: np.ndarray) -> np.ndarray:
        return model.locate(torch.from_numpy(frame).permute(2, 0, 1)[None])[0].numpy()

    return locate
