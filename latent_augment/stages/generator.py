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
from latent_augment.stages.turns import TURNS, solid, turn_field, turn_tangents

OUTPUT_SCALE = 0.01  # window sides for one unit of latent step and of activation
DEPTH_SCALE = 0.05  # window sides for one unit of activation


class Generator(nn.Module):
    """Gives each latent a forward field that suits the picture. A step mixes them, so no step is no motion."""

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
        self.turns, self.context = TURNS * config.rigid, config.context
        self.depth_readout = nn.Parameter(torch.zeros(block, fine)) if config.rigid else None
        # For each other latent, a 1 x 1 convolution from the response to the (x, y) of a block of cells.
        self.readout = nn.Parameter(torch.empty(config.latents - self.turns, 2 * block, fine).uniform_(-0.1, 0.1))
        if not self.readout.is_meta:  # a smooth start: the cells of a block begin alike
            self.readout.data = self.readout.data[:, ::block].repeat_interleave(block, 1)

    def response(self, features: Features) -> Tensor:
        """How each place responds to motion, in the shape of the fine features."""
        layout = self.layout(features.summary).unflatten(1, (-1, self.grid // 2, self.grid // 2))
        coarse = self.coarse(torch.cat([features.coarse, layout], 1))
        return self.fine(F.interpolate(coarse, scale_factor=2.0, mode="bilinear") + features.fine + self.position)

    def bases(self, response: Tensor, near: Tensor | None = None) -> tuple[Tensor, Tensor | float]:
        """The field of steps near a given one, or near none, by blocks and without noise.

        It is their mix of (N, latents, 2, grid, grid) fields, plus a rest.
        """
        readout = self.readout.unflatten(1, (2, -1)).mean(2).flatten(0, 1).expand(len(response), -1, -1)
        blocks = readout.bmm(response.flatten(2)).float().view(len(response), -1, 2, self.grid, self.grid)
        faded = F.avg_pool2d(fade(self.cells, response.device)[None], self.cells // self.grid)
        if not self.turns:
            return blocks * (OUTPUT_SCALE * faded), 0.0
        depth = F.avg_pool2d(self.depth(response), self.cells // self.grid)
        near = depth.new_zeros(len(depth), TURNS) if near is None else near
        tangents, rest = turn_tangents(depth, solid(self.grid, self.context, depth.device)[1], near)
        return torch.cat([tangents, blocks * OUTPUT_SCALE], 1) * faded, rest * faded

    def forward(self, response: Tensor, step: Tensor, noise: Tensor | None = None) -> Tensor:
        """(N, 2, G, G) forward fields for (N, latents) steps. Normal noise varies what the view leaves open."""
        readout = (step[:, self.turns :] @ self.readout.flatten(1)).view(-1, *self.readout.shape[1:])
        if noise is not None:
            readout = readout * (1 + noise @ self.noise_gains)[:, None]
        field = self._read(readout, response) * OUTPUT_SCALE
        if self.turns:
            field = field + turn_field(self.depth(response), solid(self.cells, self.context, step.device)[1], step)
        return field * fade(self.cells, response.device)

    def depth(self, response: Tensor) -> Tensor:
        """(N, 1, G, G): how far each place lies before the axis of a turn, in window sides."""
        assert self.depth_readout is not None
        dome = solid(self.cells, self.context, response.device)[0]
        return dome + DEPTH_SCALE * self._read(self.depth_readout, response)

    def _read(self, readout: Tensor, response: Tensor) -> Tensor:
        blocks = (readout @ response.flatten(2)).float().view(-1, readout.shape[-2], self.grid, self.grid)
        return F.pixel_shuffle(blocks, self.cells // self.grid)
