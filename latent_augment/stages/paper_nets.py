"""The paper's encoder and decoder (section 3): 8 layers each, with batch normalisation.

The paper gives no image size or widths. These are the largest that train in minutes on a CPU.
"""

import itertools

import torch
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.stages.layers import ConvBlock


class PaperEncoder(nn.Sequential):
    """(N, 3, S, S) views from 0 to 1 -> (N, latents)."""

    def __init__(self, config: ModelConfig) -> None:
        layers: list[nn.Module] = [ConvBlock(3, config.channels[0], stride=2)]
        for narrow, wide in itertools.pairwise(config.channels):
            layers += [ConvBlock(narrow, wide, stride=2), ConvBlock(wide, wide)]
        whole = nn.Conv2d(wide, config.latents, config.view_size // 16, bias=False)
        super().__init__(*layers, whole, nn.BatchNorm2d(config.latents), nn.Flatten())


class PaperDecoder(nn.Module):
    """(N, latents) and noise -> (N, 3, S, S) views from 0 to 1. Stage I gives it no noise."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        widest, side = config.channels[-1], config.view_size // 16
        self.noise, self.start = config.noise, (widest, side, side)
        self.first = nn.Linear(config.latents + config.noise, widest * side**2, bias=False)
        self.rest = nn.Sequential(nn.BatchNorm2d(widest), nn.ReLU())
        for wide, narrow in itertools.pairwise(config.channels[::-1]):
            self.rest.extend([ConvBlock(wide, wide), nn.Upsample(scale_factor=2), ConvBlock(wide, narrow)])
        self.rest.extend([nn.Conv2d(narrow, 3 * 4, 3, padding=1), nn.PixelShuffle(2), nn.BatchNorm2d(3), nn.Sigmoid()])

    def forward(self, latent: Tensor, noise: Tensor | None = None) -> Tensor:
        noise = latent.new_zeros(len(latent), self.noise) if noise is None else noise
        return self.rest(self.first(torch.cat([latent, noise], 1)).unflatten(1, self.start))
