"""Equation 1 in closed form, and the logarithm that gives its powers. Tensors are float64.

Everything is computed from sums over pairs, so ranks add theirs up and get the same operator.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

RESIDUAL_RANK = 16

Total = Callable[[Tensor], Tensor]  # sums a tensor over the ranks


def fit_operator(latent: Tensor, target: Tensor, weight: Tensor, ridge: float, total: Total) -> Tensor:
    """Equation 1 by weighted ridge regression towards the identity: A, (latents, latents + 1)."""
    design = F.pad(latent, (0, 1), value=1.0)
    weighted = design.T * weight
    gram, moments = total(weighted @ design), total(weighted @ (target - latent))
    variance = (gram.diagonal()[:-1] - gram[-1, :-1].square() / gram[-1, -1]).mean()
    identity = torch.eye(latent.shape[1], latent.shape[1] + 1, dtype=latent.dtype)
    return identity + torch.linalg.solve(gram + ridge * variance * identity.T @ identity, moments).T


def logarithm(operator: Tensor) -> Tensor:
    """The top rows of log A in homogeneous form. A negative eigenvalue has no real powers, so it loses its sign."""
    values, vectors = torch.linalg.eig(operator[:, :-1])
    values = torch.where(values.imag == 0, values.abs().clamp(min=1e-6), values)
    drift = torch.where((values - 1).abs() < 1e-9, 1, values.log() / (values - 1))
    inverse = torch.linalg.inv(vectors)
    square, offset = ((vectors * scale) @ inverse for scale in (values.log(), drift))
    return torch.cat([square.real, offset.real @ operator[:, -1:]], 1)


def bounded(rates: Tensor, pivot: Tensor, min_decay: float) -> Tensor:
    """A logarithm with every direction decaying, and the same velocity at the latent `pivot`."""
    values, vectors = torch.linalg.eig(rates[:, :-1])
    values = torch.complex(values.real.clamp(max=-min_decay), values.imag)
    square = ((vectors * values) @ torch.linalg.inv(vectors)).real
    return torch.cat([square, rates[:, -1:] + (rates[:, :-1] - square) @ pivot[:, None]], 1)


def residual_root(operator: Tensor, latent: Tensor, target: Tensor, weight: Tensor, total: Total) -> Tensor:
    """R, such that R times standard normal noise has the residuals' largest variances."""
    residuals = target - F.pad(latent, (0, 1), value=1.0) @ operator.T
    return covariance_root(total(residuals.T * weight @ residuals) / total(weight.sum()))


def covariance_root(covariance: Tensor) -> Tensor:
    variances, axes = torch.linalg.eigh(covariance)
    return (axes * variances.clamp(min=0).sqrt())[:, -RESIDUAL_RANK:]
