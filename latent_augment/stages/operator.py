"""Stage II (paper, section 2.2): a bank of linear operators d' = A [d; 1] + e, and their powers."""

import functools
from collections.abc import Sequence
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
        return np.eye(*self.logarithms.shape[1:]) + self._integral_at(motion, steps) @ self.logarithms[motion]

    def step_matrices(self, motion: NDArray[np.integer], steps: Floats, noise: Floats) -> Floats:
        """For N draws, the (N, latents, latents + 1) matrices that take [d; 1] to A^k d - d."""
        logarithms = self.logarithms[motion]
        logarithms[..., -1:] += self.residuals[motion] @ noise[..., None]
        if len(motion) == 1:
            return self._integral_at(int(motion[0]), float(steps[0])) @ logarithms
        if (steps == steps[0]).all():
            return np.stack([self._integral_at(m, float(steps[0])) for m in range(len(self))])[motion] @ logarithms
        return self._integrals(motion, steps) @ logarithms

    def advance(self, latent: Floats, motion: int, steps: float, noise: Floats) -> Floats:
        """A^k d for one draw, without forming A^k: the way for a large latent."""
        rates, vectors, inverse = (part[motion] for part in self._eigensystem)
        velocity = self.logarithms[motion] @ np.append(latent, 1) + self.residuals[motion] @ noise
        return latent + (vectors @ (_growth(rates, steps) * (inverse @ velocity))).real

    @functools.cached_property
    def _eigensystem(self) -> tuple[NDArray, NDArray, NDArray]:
        rates, vectors = np.linalg.eig(self.logarithms[..., :-1].astype(np.float64))
        return rates, vectors, np.linalg.inv(vectors)

    def _integrals(self, motion: NDArray[np.integer], steps: Floats) -> Floats:
        """The integral of exp(t L) from 0 to k, for the square part L of each logarithm."""
        rates, vectors, inverses = (part[motion] for part in self._eigensystem)
        return ((vectors * _growth(rates, steps[:, None])[:, None]) @ inverses).real

    @functools.cached_property
    def _integral_at(self) -> "functools._lru_cache_wrapper[Floats]":
        """`_integrals` for one draw, remembered, so that a fixed k is computed once."""
        return functools.lru_cache(4 * len(self))(lambda m, k: self._integrals(np.array([m]), np.array([k]))[0])


def _growth(rates: NDArray, steps: Floats | float) -> NDArray:
    """The integral of exp(t rate) from 0 to `steps`."""
    return np.expm1(steps * rates) / rates
