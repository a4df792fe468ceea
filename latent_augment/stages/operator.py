"""Stage II (paper, section 2.2): a bank of linear operators d' = A [d; 1] + e, and their powers."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from latent_augment.arrays import CPU, Array, full_precision, on_device

Floats = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class OperatorBank:
    """One operator for each motion, held as its logarithm, so that A^k = exp(k log A) for every real k.

    A draw's residual e joins A's last column, and the draw applies the k-th power of that operator.
    """

    logarithms: Floats  # (motions, latents, latents + 1): the top rows of log A in homogeneous form
    residuals: Floats  # (motions, latents, rank): e is this times standard normal noise

    @classmethod
    def empty(cls, latents: int) -> "OperatorBank":
        return cls(np.zeros((0, latents, latents + 1)), np.zeros((0, latents, 0)))

    def __len__(self) -> int:
        return len(self.logarithms)

    def select(self, motions: Sequence[int]) -> "OperatorBank":
        return OperatorBank(self.logarithms[list(motions)], self.residuals[list(motions)])

    def spectrum(self) -> NDArray[np.complexfloating]:
        """(motions, latents) eigenvalues of each A. All lie inside the unit circle, which bounds A^k."""
        return np.exp(self._eigensystem[0])

    def power(self, motion: int, steps: float) -> Floats:
        """The top rows of A^steps, (latents, latents + 1), without a residual."""
        rates, vectors, inverse = (part[motion] for part in self._eigensystem)
        change = (vectors * _growth(rates, steps)) @ inverse @ self.logarithms[motion]
        return np.eye(*change.shape) + change.real

    def step_matrices(self, motion: NDArray[np.integer], steps: Floats, device: torch.device = CPU) -> Array:
        """For N draws, the float32 (N, latents, latents + 1 + rank) matrices that take [d; 1; noise] to A^k d - d."""
        if len(motion) == 1:
            return self._single(motion.item(), steps.item(), device)
        return self._step_matrices(motion, steps, device)

    def advance(self, latent: Floats, motion: int, steps: float, noise: Floats) -> Floats:
        """A^k d for one draw, without forming A^k: the way for a large latent."""
        rates, vectors, inverse = (part[motion] for part in self._eigensystem)
        velocity = self.logarithms[motion] @ np.append(latent, 1) + self.residuals[motion] @ noise
        return latent + (vectors @ (_growth(rates, steps) * (inverse @ velocity))).real

    @functools.cached_property
    def _eigensystem(self) -> tuple[NDArray, NDArray, NDArray]:
        rates, vectors = np.linalg.eig(self.logarithms[..., :-1].astype(np.float64))
        return rates, vectors, np.linalg.inv(vectors)

    def _step_matrices(self, motion: NDArray[np.integer], steps: Floats, device: torch.device) -> Array:
        growth = _growth(self._eigensystem[0][motion], steps[:, None]).astype(np.complex64)
        weights = on_device(growth[:, None].view(np.float32), device)
        with full_precision(device):
            return (weights @ self._modes(device)[on_device(motion, device)]).reshape(*growth.shape, -1)

    @functools.cached_property
    def _modes(self) -> Callable[[torch.device], Array]:
        """Each eigenvalue's part of [log A | residual], flattened: its real part, then minus its imaginary one."""
        _, vectors, inverses = self._eigensystem
        rows = (inverses @ np.dstack([self.logarithms, self.residuals])).astype(np.complex64)
        parts = vectors.swapaxes(1, 2).astype(np.complex64)[..., None] * rows[:, :, None]
        modes = np.stack([parts.real, -parts.imag], 2).reshape(len(self), 2 * vectors.shape[1], -1)
        return functools.cache(functools.partial(on_device, modes))

    @functools.cached_property
    def _single(self) -> Callable[[int, float, torch.device], Array]:
        """One draw's step matrix, remembered, so that a fixed k is not computed again for each picture."""
        return functools.lru_cache(4 * len(self))(
            lambda m, k, at: self._step_matrices(np.array([m]), np.array([k]), at)
        )


def _growth(rates: NDArray, steps: Floats | float) -> NDArray:
    """The integral of exp(t rate) from 0 to `steps`."""
    return np.expm1(steps * rates) / rates
