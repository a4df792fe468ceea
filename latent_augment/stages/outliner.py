"""Stage III's outline: which pixels of a view are the object in its middle, and which way that object lies."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.geometry.fields import cell_centres
from latent_augment.geometry.views import to_colour_views
from latent_augment.stages.layers import ConvBlock

CORE = 0.18  # object sizes from the middle
UPRIGHT = 0.15  # the sine of a roll that the encoder takes as it is


def _overview(channels: int, width: int) -> nn.Module:
    """A detour at half the size, where many channels cost little time."""
    blocks = ConvBlock(channels, width, stride=2), ConvBlock(width, width), ConvBlock(width, width)
    return nn.Sequential(*blocks, nn.Conv2d(width, channels, 1), nn.Upsample(scale_factor=2.0, mode="bilinear"))


class Outliner(nn.Module):
    """A small U-net, for the view of a window and for the wide one."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        (stem, fine, coarse, *deeper), self.config = config.outline_channels, config
        self.fine = nn.Sequential(ConvBlock(3, stem, stride=2), ConvBlock(stem, fine, stride=2))
        self.shrink, self.place = ConvBlock(fine, coarse, stride=2), nn.Conv2d(4, coarse, 1)
        first, *later = (ConvBlock(coarse, coarse, dilation=dilation) for dilation in (1, 2, 3))
        self.seeing = nn.ModuleList([first, *(_overview(coarse, width) for width in deeper), *later])
        self.widen, self.heading = nn.Conv2d(coarse, fine, 1), nn.Linear(coarse, 2)
        self.edge = nn.Sequential(ConvBlock(fine, fine), nn.Conv2d(fine, 4, 1), nn.PixelShuffle(2))

    def look(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """(N, 3, S, S) views -> (N, 1, S / 2, S / 2) logits, and the (N, 2) cosine and sine of the object's roll.

        With `any_heading` they are of twice the angle of its long axis, whose ends are alike.
        """
        fine, size = self.fine(views), int(views.shape[-1])
        places = cell_centres(size // 8, views.device)[None] * self.config.windows_across(size)
        coarse = self.shrink(fine) + self.place(torch.cat([places, places * places], 1))
        for block in self.seeing:
            coarse = coarse + block(coarse)
        middle = (-5 * (places * places).sum(1, keepdim=True)).exp()
        heading = self.heading((coarse * (middle / middle.sum())).sum((2, 3)))
        logits = self.edge(fine + F.interpolate(self.widen(coarse), scale_factor=2.0, mode="bilinear"))
        return logits.float(), heading.float()

    def forward(self, samples: Tensor, _: Tensor) -> Tensor:
        """The (N, S / 2, S / 2) logits, as the mean of those for the view and for its mirror image."""
        views = to_colour_views(samples)
        plain, mirrored = self.look(torch.cat([views, views.flip(3)]))[0].chunk(2)
        return self._with_core((plain + mirrored.flip(3)) / 2)[:, 0]

    def moving_part(self, logits: Tensor) -> Tensor:
        """The outline over a field's (N, 1, G, G) cells, from 0 to 1."""
        return F.interpolate(self._with_core(logits), self.config.field_size, mode="bilinear").sigmoid()

    def _with_core(self, logits: Tensor) -> Tensor:
        """The middle of a window always counts, since the object was said to be there."""
        cells = int(logits.shape[-1])
        places = cell_centres(cells, logits.device) * (self.config.windows_across(2 * cells) * self.config.context / 2)
        return logits.maximum(torch.where((places * places).sum(0) < CORE**2, 5.0, -1e4))

    def rotations(self, heading: Tensor) -> Tensor:
        """(N, 2, 2): the matrices that take the upright object to the one in the view."""
        cos, sin = F.normalize(heading, dim=1).split(1, 1)
        if self.config.any_heading:
            cos, sin = cos + 1 + 1e-6, sin  # which halves the angle
        else:
            cos, sin = cos.clamp(min=0.3), sin - sin.clamp(-UPRIGHT, UPRIGHT)
        return (torch.cat([cos, -sin, sin, cos], 1) / (cos * cos + sin * sin).sqrt()).view(-1, 2, 2)
