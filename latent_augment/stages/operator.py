"""Stage II (paper, section 2.2): a bank of linear operators d' = A [d; 1] + e, and their powers."""

import torch
from torch import Tensor, nn

from latent_augment.geometry.devices import full_precision


class OperatorBank(nn.Module):
    """One operator for each motion, held as its logarithm, so that A^k = exp(k log A) for every real k.

    A draw's residual e joins A's last column, and the draw applies the k-th power of that operator.

    Args:
        logarithms: (motions, latents, latents + 1): the top rows of log A in homogeneous form.
        residuals: (motions, latents, rank): e is this times standard normal noise.
    """

    rates: Tensor
    to_modes: Tensor
    from_modes: Tensor

    def __init__(self, logarithms: Tensor, residuals: Tensor) -> None:
        super().__init__()
        self.logarithms, self.residuals = logarithms, residuals
        rates, vectors = torch.linalg.eig(logarithms[..., :-1].double())
        self.spectrum = rates.exp()  # each A's eigenvalues: inside the unit circle, which bounds A^k
        modes = torch.linalg.solve(vectors, torch.cat([logarithms, residuals], -1).to(vectors)) / rates[..., None]
        # In each table's second axis, the real parts come first and then the imaginary ones.
        tables = {"rates": rates, "to_modes": modes, "from_modes": vectors.mT.conj()}
        for name, table in tables.items():
            self.register_buffer(name, torch.cat([table.real, table.imag], 1).float(), persistent=False)

    def forward(self, latent: Tensor, motion: Tensor, steps: Tensor, noise: Tensor) -> Tensor:
        """A^k d - d for (N, latents) d, with (N, 1) motions' numbers and steps, and (N, rank) normal noise."""
        with full_precision(latent.device):
            own, size = motion.long().flatten(), self.logarithms.shape[1]
            state = torch.cat([latent.float(), torch.ones_like(steps), noise], 1)[:, None]
            x, y = (state @ self.to_modes[own].transpose(1, 2)).split(size, 2)
            decay, angle = (steps * self.rates[own])[:, None].split(size, 2)
            # Each mode grows by exp(k rate) - 1, written so that a small k stays exact.
            growth = decay.exp()
            real = (decay / 2).tanh() * (growth + 1) * angle.cos() - 2 * (angle / 2).sin() ** 2
            imaginary = growth * angle.sin()
            return (torch.cat([real * x - imaginary * y, real * y + imaginary * x], 2) @ self.from_modes[own]).flatten(
                1
            )
