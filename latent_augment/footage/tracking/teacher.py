"""Outlines from a pretrained teacher, for footage in which the camera moves too much for motion to show the object.

DINOv2's class token attends to the salient thing. One ridge probe on the patches of all the frames, fitted to that
attention and then to its own answers, keeps what those things have in common.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import try_to_load_from_cache
from tqdm import tqdm

from latent_augment.files.atomic import atomic_write

TEACHER, PATCH, PATCHES = "facebook/dinov2-small", 14, 320  # the last for each frame
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the colours that it was trained on
RIDGE, REFITS = 1e-3, 2

logger = logging.getLogger(__name__)


def outline(frames: Sequence[Callable[[], np.ndarray]], path: Path, progress: bool) -> list[np.ndarray] | None:
    """For RGB frames, maps of patches that are above 0 on the object. They are kept at `path` for later runs."""
    if not path.exists():
        if (teacher := _load()) is None:
            return None
        with atomic_write(path) as file:
            np.savez(
                file, *_probe([_look(teacher, read()) for read in tqdm(frames, "Outlining", disable=not progress)])
            )
    path.touch()
    with np.load(path) as maps:
        return list(maps.values())


def _load() -> Any:
    """None, with a word to the user, if it cannot be had."""
    from transformers import AutoModel

    is_cached = isinstance(try_to_load_from_cache(TEACHER, "model.safetensors"), str)
    if not is_cached:
        logger.warning("The camera moves, so %s (88 MB, Apache 2.0) is downloaded to outline the object.", TEACHER)
    try:
        return AutoModel.from_pretrained(TEACHER, attn_implementation="eager", local_files_only=is_cached).eval()
    except Exception as error:  # the HTTP client's own errors share no base with the Hub's
        cause = str(error).partition("\n")[0]
        logger.warning("%s cannot be loaded (%s). Going on from motion alone; --labels does better.", TEACHER, cause)
        return None


def _probe(seen: list[tuple[torch.Tensor, torch.Tensor]]) -> list[np.ndarray]:
    features = torch.cat([part.flatten(0, 1) for part, _ in seen])
    features = F.pad(F.normalize(features, dim=1), (0, 1), value=1.0)
    scores, gram = torch.cat([attention.flatten() for _, attention in seen]), features.T @ features / len(features)
    for _ in range(1 + REFITS):
        moments = features.T @ scores.sign() / len(features)
        scores = features @ torch.linalg.solve(gram + RIDGE * torch.eye(len(gram)), moments)
    parts = scores.split([attention.numel() for _, attention in seen])
    return [part.view_as(attention).numpy() for part, (_, attention) in zip(parts, seen, strict=True)]


@torch.no_grad()
def _look(teacher: Any, frame: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """The patches' (h, w, C) features, and their (h, w) attention less its mean."""
    rows, columns = (max(1, round(side * (PATCHES / frame[..., 0].size) ** 0.5)) for side in frame.shape[:2])
    pixels = cv2.resize(frame, (PATCH * columns, PATCH * rows), interpolation=cv2.INTER_AREA)
    pixels = torch.tensor((pixels / 255 - MEAN) / SPREAD, dtype=torch.float32).permute(2, 0, 1)[None]  # type: ignore[assignment]
    output = teacher(pixels, output_attentions=True)
    attention = output.attentions[-1][0, :, 0, 1:].mean(0).view(rows, columns)
    return output.last_hidden_state[0, 1:].view(rows, columns, -1), attention - attention.mean()
