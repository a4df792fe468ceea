"""Loading a teacher from Hugging Face, and showing it a frame."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache

MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the colours that both teachers were trained on

logger = logging.getLogger(__name__)


def load_teacher(kind: str, name: str, megabytes: int, otherwise: str, **settings: Any) -> Any:
    """The `transformers` model of that class, or None, with a word to the user on what happens `otherwise`."""
    import transformers

    is_cached = isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    if not is_cached:
        logger.warning("%s (%d MB, Apache 2.0) is downloaded to outline the object.", name, megabytes)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = getattr(transformers, kind)
        config = model.config_class.from_pretrained(name, local_files_only=is_cached)
        for path, value in settings.pop("changes", {}).items():
            owner, _, key = path.partition(".")
            setattr(getattr(config, owner), key, value)
        return model.from_pretrained(name, config=config, local_files_only=is_cached, **settings).eval()
    except Exception as error:  # the HTTP client's own errors share no base with the Hub's
        logger.warning("%s cannot be loaded (%s). %s", name, str(error).partition("\n")[0], otherwise)
        return None


def as_input(frame: np.ndarray, width: int, height: int) -> torch.Tensor:
    """An RGB frame as a (1, 3, height, width) batch."""
    method = cv2.INTER_AREA if width < frame.shape[1] else cv2.INTER_LINEAR
    pixels = cv2.resize(frame, (width, height), interpolation=method)
    return torch.tensor((pixels / 255 - MEAN) / SPREAD, dtype=torch.float32).permute(2, 0, 1)[None]


@contextlib.contextmanager
def inference() -> Iterator[None]:
    """In bfloat16 where the CPU has it, which halves the time. Elsewhere it would be emulated, and slower."""
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
        yield
