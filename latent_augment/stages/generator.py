"""Stage III (paper, section 2.3): from a latent step to the motion of the picture's own pixels.

The paper draws new pixels. Moving the existing ones keeps detail and identity, and lets labels follow.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.config import FIELD_SIZE, GENERATOR_NOISE, Widths
from latent_augment.stages.encoder import Features
from latent_augment.stages.field import fade
from latent_augment.stages.layers import ConvBlock

OUTPUT_SCALE = 0.01  # window sides for one unit of latent step and of activation


class Generator(nn.Module):
    """Gives each latent a forward field that suits the picture. A step mixes them linearly, so no step is no motion."""

    def __init__(self, latents: int, widths: Widths) -> None:
        super().__init__()
        self.latents = latents
        fine, coarse, layout = widths.fine, widths.coarse, widths.layout
        self.layout = nn.Linear(widths.summary, layout * 8 * 8)
        self.coarse = nn.Sequential(ConvBlock(coarse + layout, coarse), nn.Conv2d(coarse, fine, 1))
        self.position = nn.Parameter(torch.zeros(fine, 16, 16))
        self.fine = ConvBlock(fine, fine)
        self.noise_gains = nn.Parameter(torch.zeros(GENERATOR_NOISE, fine))
        # For each latent, a 1 x 1 convolution from the shape to the (x, y) of 2 x 2 cells.
        self.readout = nn.Parameter(torch.empty(latents, 2 * 4, fine).uniform_(-0.1, 0.1))
        if not self.readout.is_meta:  # a smooth start: the cells of a block begin alike
            self.readout.data = self.readout.data[:, ::4].repeat_interleave(4, 1)

    def shape(self, features: Features) -> Tensor:
        """(N, widths.fine, 16, 16): how each place responds to motion."""
        layout = self.layout(features.summary).unflatten(1, (-1, 8, 8))
        coarse = self.coarse(torch.cat([features.coarse, layout], 1))
        return self.fine(F.interpolate(coarse, scale_factor=2.0, mode="bilinear") + features.fine + self.position)

    def bases(self, shape: Tensor) -> Tensor:
        """(N, latents, 2, G / 2, G / 2): the field of a unit step in each latent, without noise and at half size."""
        readout = self.readout.unflatten(1, (2, 4)).mean(2).flatten(0, 1).expand(len(shape), -1, -1)
        blocks = readout.bmm(shape.flatten(2)).float().view(len(shape), self.latents, 2, *shape.shape[2:])
        return blocks * (OUTPUT_SCALE * F.avg_pool2d(fade(FIELD_SIZE, shape.device)[None], 2))

    def forward(self, shape: Tensor, step: Tensor, noise: Tensor | None = None) -> Tensor:
        """(N, 2, G, G) forward fields for (N, latents) steps. Normal noise varies what the view leaves open."""
        readout = (step @ self.readout.flatten(1)).unflatten(1, self.readout.shape[1:])
        if noise is not None:
            readout = readout * (1 + noise @ self.noise_gains)[:, None]
        blocks = (readout @ shape.flatten(2)).float().unflatten(2, (FIELD_SIZE // 2, FIELD_SIZE // 2))
        return F.pixel_shuffle(blocks, 2) * (OUTPUT_SCALE * fade(FIELD_SIZE, shape.device))
