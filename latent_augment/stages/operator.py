"""Stage II (paper, section 2.2): a bank of linear operators d' = A [d; 1] + e, and their powers."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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

    def step_matrices(self, motion: NDArray[np.integer], steps: Floats, noise: Floats) -> Floats:
        """For N draws, the (N, latents, latents + 1) matrices that take [d; 1] to A^k d - d."""
        latents = self.logarithms.shape[1]
        matrices = np.empty((len(motion), latents, latents + 1))
        for number in set(motion.tolist()):
            rows = (motion == number).nonzero()[0]
            own = tuple(steps[rows].tolist())
            changes = self._fixed_changes(number, own[:1]) if len(set(own)) == 1 else self._changes(number, own)
            matrices[rows] = changes[..., : latents + 1]
            matrices[rows, :, -1:] += changes[..., latents + 1 :] @ noise[rows, :, None]
        return matrices

    def advance(self, latent: Floats, motion: int, steps: float, noise: Floats) -> Floats:
        """A^k d for one draw, without forming A^k: the way for a large latent."""
        rates, vectors, inverse = (part[motion] for part in self._eigensystem)
        velocity = self.logarithms[motion] @ np.append(latent, 1) + self.residuals[motion] @ noise
        return latent + (vectors @ (_growth(rates, steps) * (inverse @ velocity))).real

    @functools.cached_property
    def _eigensystem(self) -> tuple[NDArray, NDArray, NDArray]:
        rates, vectors = np.linalg.eig(self.logarithms[..., :-1].astype(np.float64))
        return rates, vectors, np.linalg.inv(vectors)

    @functools.cached_property
    def _modes(self) -> Floats:
        """Each eigenvalue's part of [log A | residual], flattened: real parts, then minus the imaginary ones."""
        _, vectors, inverses = self._eigensystem
        parts = (
            vectors.swapaxes(1, 2)[..., None] * (inverses @ np.dstack([self.logarithms, self.residuals]))[:, :, None]
        )
        return np.hstack([parts.real, -parts.imag]).reshape(len(self), 2 * vectors.shape[1], -1)

    def _changes(self, motion: int, steps: tuple[float, ...]) -> Floats:
        """For each k, A^k less the identity, and beside it what the noise adds."""
        growth = _growth(self._eigensystem[0][motion], np.array(steps)[:, None])
        return (np.hstack([growth.real, growth.imag]) @ self._modes[motion]).reshape(*growth.shape, -1)

    @functools.cached_property
    def _fixed_changes(self) -> Callable[[int, tuple[float, ...]], Floats]:
        """`_changes`, remembered, so that a fixed k is computed once."""
        return functools.lru_cache(4 * len(self))(self._changes)


def _growth(rates: NDArray, steps: Floats | float) -> NDArray:
    """The integral of exp(t rate) from 0 to `steps`."""
    return np.expm1(steps * rates) / rates
