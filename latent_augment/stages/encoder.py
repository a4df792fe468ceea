"""Stage I (paper, section 2.1): from a view of the object to its latent d."""

from typing import NamedTuple

from torch import Tensor, nn

from latent_augment.config import Widths
from latent_augment.stages.layers import ConvBlock


class Features(NamedTuple):
    """What the object looks like, which Stage III needs in order to place the motion."""

    fine: Tensor  # (N, widths.fine, 16, 16)
    coarse: Tensor  # (N, widths.coarse, 8, 8)
    summary: Tensor  # (N, widths.summary)


class Encoder(nn.Module):
    """(N, 1, 64, 64) standardised views -> (N, latents) of pose and expression, and image features."""

    def __init__(self, latents: int, widths: Widths) -> None:
        super().__init__()
        stem, fine, coarse, top, summary, *_ = widths
        self.fine = nn.Sequential(ConvBlock(1, stem, stride=2), ConvBlock(stem, fine, stride=2))
        self.coarse = nn.Sequential(ConvBlock(fine, coarse, stride=2), ConvBlock(coarse, coarse))
        self.summary = nn.Sequential(ConvBlock(coarse, top, stride=2), ConvBlock(top, summary, kernel=4), nn.Flatten())
        self.latent = nn.Linear(summary, latents)

    def forward(self, views: Tensor) -> tuple[Tensor, Features]:
        fine = self.fine(views)
        coarse = self.coarse(fine)
        summary = self.summary(coarse)
        return self.latent(summary), Features(fine, coarse, summary)
