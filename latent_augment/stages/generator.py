"""Stage III (paper, section 2.3): from a latent step to the motion of the picture's own pixels.

The paper draws new pixels. Moving the existing ones keeps detail and identity, and lets labels follow.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.geometry.fields import fade
from latent_augment.stages.encoder import Features
from latent_augment.stages.layers import ConvBlock

OUTPUT_SCALE = 0.01  # window sides for one unit of latent step and of activation


class Generator(nn.Module):
    """Gives each latent a forward field that suits the picture. A step mixes them linearly, so no step is no motion."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        _, fine, coarse, _, summary, layout = config.channels
        self.cells, self.grid = config.field_size, config.view_size // 4
        block = (self.cells // self.grid) ** 2
        self.layout = nn.Linear(summary, layout * (self.grid // 2) ** 2)
        self.coarse = nn.Sequential(ConvBlock(coarse + layout, coarse), nn.Conv2d(coarse, fine, 1))
        self.position = nn.Parameter(torch.zeros(fine, self.grid, self.grid))
        self.fine = ConvBlock(fine, fine)
        self.noise_gains = nn.Parameter(torch.zeros(config.noise, fine))
        # For each latent, a 1 x 1 convolution from the response to the (x, y) of a block of cells.
        self.readout = nn.Parameter(torch.empty(config.latents, 2 * block, fine).uniform_(-0.1, 0.1))
        if not self.readout.is_meta:  # a smooth start: the cells of a block begin alike
            self.readout.data = self.readout.data[:, ::block].repeat_interleave(block, 1)

    def response(self, features: Features) -> Tensor:
        """How each place responds to motion, in the shape of the fine features."""
        layout = self.layout(features.summary).unflatten(1, (-1, self.grid // 2, self.grid // 2))
        coarse = self.coarse(torch.cat([features.coarse, layout], 1))
        return self.fine(F.interpolate(coarse, scale_factor=2.0, mode="bilinear") + features.fine + self.position)

    def bases(self, response: Tensor) -> Tensor:
        """(N, latents, 2, grid, grid): the field of a unit step in each latent, by blocks and without noise."""
        readout = self.readout.unflatten(1, (2, -1)).mean(2).flatten(0, 1).expand(len(response), -1, -1)
        blocks = readout.bmm(response.flatten(2)).float().view(len(response), -1, 2, self.grid, self.grid)
        return blocks * (OUTPUT_SCALE * F.avg_pool2d(fade(self.cells, response.device)[None], self.cells // self.grid))

    def forward(self, response: Tensor, step: Tensor, noise: Tensor | None = None) -> Tensor:
        """(N, 2, G, G) forward fields for (N, latents) steps. Normal noise varies what the view leaves open."""
        readout = (step @ self.readout.flatten(1)).view(-1, *self.readout.shape[1:])
        if noise is not None:
            readout = readout * (1 + noise @ self.noise_gains)[:, None]
        blocks = (readout @ response.flatten(2)).float().view(-1, self.readout.shape[1], self.grid, self.grid)
        return F.pixel_shuffle(blocks, self.cells // self.grid) * (OUTPUT_SCALE * fade(self.cells, response.device))
