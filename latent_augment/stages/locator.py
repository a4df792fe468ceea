"""The locator: a tiny net that finds objects of the class in a view. The paper assumes cropped objects instead."""

import itertools
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.geometry.fields import cell_centres
from latent_augment.geometry.views import to_views
from latent_augment.geometry.windows import windows_at
from latent_augment.stages.layers import ConvBlock

STRIDE = 8  # view pixels between cells
TYPICAL_SIZE = 32.0  # view pixels
SIZES = (13.0, 76.0)  # the objects that it learns to find, in view pixels
CANDIDATES = 16


class Locator(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.context, channels, width = config.context, config.locator_channels, config.locator_channels[-1]
        shrinking = [ConvBlock(*pair, stride=2) for pair in itertools.pairwise((1, *channels))]
        seeing = [ConvBlock(width, width, dilation=dilation) for dilation in (1, 2, 1)]
        self.net = nn.Sequential(*shrinking, *seeing, nn.Conv2d(width, 4, 1))

    def cells(self, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's logit (N, 1, G, G), and its object's centre (N, 2, G, G) and log size, in view pixels."""
        logit, offset, log_size = self.net(views).float().split([1, 2, 1], 1)
        centres = (cell_centres(logit.shape[-1], views.device) + 1) * (views.shape[-1] / 2)
        return logit, centres + STRIDE * offset, log_size + math.log(TYPICAL_SIZE)

    def forward(self, samples: Tensor, windows: Tensor) -> Tensor:
        """Point samples of (N, 3) windows -> (N, CANDIDATES, 7): score, x, y, size and window, best first."""
        views = to_views(samples)
        logit, centres, log_size = self.cells(views)
        scores = logit.sigmoid() * (logit >= F.max_pool2d(logit, 3, 1, 1))
        corner, zoom = windows[:, :2, None, None], windows[:, 2:, None, None] / views.shape[-1]
        found = torch.cat([scores, corner + zoom * centres, zoom * log_size.exp()], 1)
        found = found.flatten(2).transpose(1, 2)
        found = found.gather(1, found[..., :1].topk(CANDIDATES, 1).indices.expand(-1, -1, 4))
        return torch.cat([found, windows_at(found[..., 1:3], self.context * found[..., 3:])], -1)
