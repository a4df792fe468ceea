"""Stage I (paper, section 2.1): from a view of the object to its latent d."""

from typing import NamedTuple

from torch import Tensor, nn

from latent_augment.stages.layers import ConvBlock

FINE_CHANNELS, COARSE_CHANNELS, SUMMARY_SIZE = 32, 48, 128


class Features(NamedTuple):
    """What the object looks like, which Stage III needs in order to place the motion."""

    fine: Tensor  # (N, FINE_CHANNELS, 16, 16)
    coarse: Tensor  # (N, COARSE_CHANNELS, 8, 8)
    summary: Tensor  # (N, SUMMARY_SIZE)


class Encoder(nn.Module):
    """(N, 1, 64, 64) standardised views -> (N, latents) of pose and expression, and image features."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(ConvBlock(1, 16, stride=2), ConvBlock(16, FINE_CHANNELS, stride=2))
        self.coarse = nn.Sequential(
            ConvBlock(FINE_CHANNELS, COARSE_CHANNELS, stride=2), ConvBlock(COARSE_CHANNELS, COARSE_CHANNELS)
        )
        self.summary = nn.Sequential(
            ConvBlock(COARSE_CHANNELS, 64, stride=2), ConvBlock(64, SUMMARY_SIZE, kernel=4), nn.Flatten()
        )
        self.latent = nn.Linear(SUMMARY_SIZE, latents)

    def forward(self, views: Tensor) -> tuple[Tensor, Features]:
        fine = self.fine(views)
        coarse = self.coarse(fine)
        summary = self.summary(coarse)
        return self.latent(summary), Features(fine, coarse, summary)
