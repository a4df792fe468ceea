"""The paper's encoder and decoder (section 3): 8 layers each, with batch normalisation.

The paper gives no image size or widths. These are the largest that train in minutes on a CPU.
"""

import torch
from torch import Tensor, nn

from latent_augment.config import GENERATOR_NOISE
from latent_augment.stages.layers import ConvBlock

DISCRIMINATOR_WIDTHS = (16, 32, 64, 96)  # and the output layer: 5 in all


class PaperEncoder(nn.Sequential):
    """(N, 3, 64, 64) views from 0 to 1 -> (N, latents)."""

    def __init__(self, latents: int) -> None:
        super().__init__(
            ConvBlock(3, 16, stride=2),
            ConvBlock(16, 32, stride=2),
            ConvBlock(32, 32),
            ConvBlock(32, 64, stride=2),
            ConvBlock(64, 64),
            ConvBlock(64, 96, stride=2),
            ConvBlock(96, 96),
            nn.Conv2d(96, latents, 4, bias=False),
            nn.BatchNorm2d(latents),
            nn.Flatten(),
        )


class PaperDecoder(nn.Module):
    """(N, latents) and noise -> (N, 3, 64, 64) views from 0 to 1. Stage I gives it no noise."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.first = nn.Linear(latents + GENERATOR_NOISE, 96 * 4 * 4, bias=False)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(96),
            nn.ReLU(),
            ConvBlock(96, 96),
            nn.Upsample(scale_factor=2),
            ConvBlock(96, 64),
            ConvBlock(64, 64),
            nn.Upsample(scale_factor=2),
            ConvBlock(64, 32),
            ConvBlock(32, 32),
            nn.Upsample(scale_factor=2),
            ConvBlock(32, 16),
            nn.Conv2d(16, 3 * 4, 3, padding=1),
            nn.PixelShuffle(2),
            nn.BatchNorm2d(3),
            nn.Sigmoid(),
        )

    def forward(self, latent: Tensor, noise: Tensor | None = None) -> Tensor:
        noise = latent.new_zeros(len(latent), GENERATOR_NOISE) if noise is None else noise
        return self.rest(self.first(torch.cat([latent, noise], 1)).unflatten(1, (96, 4, 4)))
