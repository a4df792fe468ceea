"""Stage I (paper, section 2.1): from a view of the object to its latent d."""

from typing import NamedTuple

from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.stages.layers import ConvBlock


class Features(NamedTuple):
    """What the object looks like, which Stage III needs in order to place the motion."""

    fine: Tensor  # at a quarter of the view's size
    coarse: Tensor  # at an eighth
    summary: Tensor  # a vector


class Encoder(nn.Module):
    """(N, 1, S, S) standardised views -> (N, latents) of pose and expression, and image features."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        stem, fine, coarse, top, summary, _ = config.channels
        self.fine = nn.Sequential(ConvBlock(1, stem, stride=2), ConvBlock(stem, fine, stride=2))
        self.coarse = nn.Sequential(ConvBlock(fine, coarse, stride=2), ConvBlock(coarse, coarse))
        whole = config.view_size // 16
        self.summary = nn.Sequential(ConvBlock(coarse, top, 2), ConvBlock(top, summary, kernel=whole), nn.Flatten())
        self.latent = nn.Linear(summary, config.latents)

    def forward(self, views: Tensor) -> tuple[Tensor, Features]:
        fine = self.fine(views)
        coarse = self.coarse(fine)
        summary = self.summary(coarse)
        return self.latent(summary), Features(fine, coarse, summary)
