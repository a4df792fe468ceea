"""The augmentations that any user has already: affine, elastic and photometric, drawn afresh for each batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from latent_augment.geometry.fields import cell_centres, interpolation, sample, times


class Distortion(NamedTuple):
    """An output place p shows the input at linear p + bend(p). Places run from -1 to 1."""

    linear: Tensor  # (N, 2, 2)
    bend: Tensor  # (N, 2, S, S), the shift included

    @property
    def sources(self) -> Tensor:
        return times(self.linear, cell_centres(self.bend.shape[-1], self.bend.device)[None]) + self.bend

    def move(self, points: Tensor) -> Tensor:
        """Where (N, P, 2) points go."""
        inverse, moved = torch.linalg.inv_ex(self.linear).inverse.mT, torch.zeros_like(points)
        for _ in range(5):
            moved = (points - sample(self.bend, moved.nan_to_num().mT[..., None])[..., 0].mT) @ inverse
        return moved


class Classical(NamedTuple):
    """Standard deviations: of a zoom, shear or shift, of an elastic shift, and of light as a multiple of the usual."""

    affine: float
    elastic: float
    light: float

    def distortion(self, views: Tensor, mirrors: bool, spins: bool) -> Distortion:
        count, device = len(views), views.device
        angle = torch.randn(count, device=device) * (10 if spins else self.affine)
        turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        stretch, zoom = (self.affine * torch.randn(count, n, n, device=device).clamp(-2, 2) for n in (2, 1))
        linear = turn @ (torch.eye(2, device=device) + 0.8 * stretch) * (0.7 * zoom).exp()
        if mirrors:
            linear[:, :, 0] *= torch.randn(count, 1, device=device).sign()
        shift = 1.3 * self.affine * torch.randn(count, 2, 1, 1, device=device)
        return Distortion(linear, shift + self.elastic * _clouds(views, 2, 6))

    def relit(self, views: Tensor) -> Tensor:
        """Views from 0 to 1, with another tone curve, tint, shading and stains. Half get a veil of a second view."""
        gamma, gain, veil = self.light * torch.randn(3, len(views), 1, 1, 1, device=views.device)
        tint = torch.randn(*views.shape[:2], 1, 1, device=views.device)
        views = views.lerp(views.roll(1, 0).mT, (0.22 * veil).clamp(0, 0.45))
        views = views.add_(0.004).log_().mul_((0.2 * gamma).exp()).add_(0.15 * gain + 0.08 * self.light * tint)
        views.add_(_clouds(views, 1, 3), alpha=0.25 * self.light).exp_()
        return views.add_(_clouds(views, 1, 10), alpha=0.06 * self.light)


def _clouds(views: Tensor, channels: int, knots: int) -> Tensor:
    spread = interpolation(knots, views.shape[-1], views.device)
    return spread.T @ torch.randn(len(views), channels, knots, knots, device=views.device) @ spread


BASELINES = {"strong": Classical(0.11, 0.03, 1.0), "mild": Classical(0.07, 0.01, 0.5)}
