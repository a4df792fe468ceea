"""Whether a model file is whole: by its checksum, and by what its numbers must be, which also serves older files."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from latent_augment.model import Model

_ZEROS_IN_A_ROW = 8  # Training never leaves this many. A download that stopped in a preallocated file does.
_LARGEST_WEIGHT = 1e6


def checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def check_model(model: Model) -> None:
    """Raise a ValueError that names what no run of `train` can have written."""
    for name, tensor in model.state_dict().items():
        values = tensor.numpy().ravel()
        if not np.isfinite(values).all() or (name.endswith("running_var") and values.min() < 0):
            raise ValueError(f"{name} holds impossible values")
        if tensor.ndim > 1 and np.abs(values).max() > _LARGEST_WEIGHT:
            raise ValueError(f"{name} holds impossible values")
        if name.endswith(("weight", "readout")) and (bytes(4 * _ZEROS_IN_A_ROW) in values.tobytes() or not values[-1]):
            raise ValueError(f"{name} has been zeroed")
    bank, motions, latents = model.operators, model.motions, model.config.latents
    shapes = bank.logarithms.shape, bank.residuals.shape[:-1]
    if shapes != ((len(motions), latents, latents + 1), (len(motions), latents)):
        raise ValueError(f"the operators' shapes do not fit {len(motions)} motions of {latents} latents")
    if not (np.isfinite(bank.logarithms).all() and np.isfinite(bank.residuals).all()):
        raise ValueError("the operators hold impossible values")
    if ((moduli := np.abs(spectrum := bank.spectrum())) > 1.001).any() or (spectrum == 1).any():
        raise ValueError(f"the operators' eigenvalues must lie inside the unit circle, and one has {moduli.max():.3f}")
    names = set(motions)
    if {*map(type, names)} - {str} or len(names) < len(motions) or not names.issuperset(model.default_motions):
        raise ValueError("its motions' names do not agree")
    if motions and not model.default_motions:
        raise ValueError("it has no default motion")
