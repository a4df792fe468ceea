"""Whether a model file is whole: by its checksum, and by what its numbers must be, which also serves older files."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from latent_augment.errors import WeightsError
from latent_augment.model.base import Model

_ZEROS_IN_A_ROW = bytes(8 * 4)  # Training never leaves eight. A download that stopped in a preallocated file does.
_LARGEST_WEIGHT = 1e6


@contextlib.contextmanager
def damage_is_named(path: Path) -> Iterator[None]:
    try:
        yield
    except WeightsError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError, ArithmeticError) as error:
        raise WeightsError(f"{path} is damaged ({type(error).__name__}: {error}). Copy or train it again.") from error


def checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def check_values(tensors: Mapping[str, Tensor]) -> None:
    """Raise a ValueError that names what no run of `train` can have written."""
    for name, tensor in tensors.items():
        values, limit = tensor.numpy().ravel(), _LARGEST_WEIGHT if tensor.ndim > 1 else float("inf")
        if not (abs(values) < limit).all() or (name.endswith("running_var") and values.min() < 0):
            raise ValueError(f"{name} holds impossible values")
        if name.endswith(("weight", ".readout")) and (_ZEROS_IN_A_ROW in values.tobytes() or not values[-1]):
            raise ValueError(f"{name} has been zeroed")


def check_model(model: Model) -> None:
    bank, count, latents = model.operators, len(model.motions), model.config.latents
    if (bank.logarithms.shape, bank.residuals.shape[:-1]) != ((count, latents, latents + 1), (count, latents)):
        raise ValueError(f"the operators' shapes do not fit {count} motions of {latents} latents")
    if ((bank.spectrum.abs() > 1.001) | (bank.spectrum == 1)).any():
        raise ValueError("the operators' eigenvalues must lie inside the unit circle")
    model.motion_numbers(model.default_motions)
    if len({name for name in model.motions if isinstance(name, str)}) < count or (count and not model.default_motions):
        raise ValueError("it needs a different name for each motion, and a default motion")
