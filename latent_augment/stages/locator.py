"""The locator: a tiny net that finds objects of the class in a view. The paper assumes cropped objects instead."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from latent_augment.config import Widths
from latent_augment.stages.field import cell_centres
from latent_augment.stages.layers import ConvBlock
from latent_augment.views import to_views

STRIDE = 8  # view pixels between cells
TYPICAL_SIZE = 32.0  # view pixels
SIZES = (13.0, 76.0)  # the objects that it learns to find, in view pixels
CANDIDATES = 16


class Locator(nn.Module):
    def __init__(self, widths: Widths) -> None:
        super().__init__()
        width = widths.locator
        self.net = nn.Sequential(
            ConvBlock(1, widths.stem, stride=2),
            ConvBlock(widths.stem, 24, stride=2),
            ConvBlock(24, width, stride=2),
            ConvBlock(width, width),
            ConvBlock(width, width, dilation=2),
            ConvBlock(width, width),
            nn.Conv2d(width, 4, 1),
        )

    def cells(self, views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's logit (N, 1, G, G), and its object's centre (N, 2, G, G) and log size, in view pixels."""
        logit, offset, log_size = self.net(views).float().split([1, 2, 1], 1)
        centres = (cell_centres(logit.shape[-1], views.device) + 1) * (views.shape[-1] / 2)
        return logit, centres + STRIDE * offset, log_size + math.log(TYPICAL_SIZE)

    def forward(self, samples: Tensor, windows: Tensor) -> Tensor:
        """Point samples of (N, 3) windows -> (N, CANDIDATES, 4) as score, x, y and size in the picture, best first."""
        views = to_views(samples)
        logit, centres, log_size = self.cells(views)
        scores = logit.sigmoid() * (logit >= F.max_pool2d(logit, 3, 1, 1))
        corner, zoom = windows[:, :2, None, None], windows[:, 2:, None, None] / views.shape[-1]
        found = torch.cat([scores, corner + zoom * centres, zoom * log_size.exp()], 1)
        return ranked(found.flatten(2).mT, CANDIDATES)


def ranked(candidates: Tensor, count: int) -> Tensor:
    """The `count` best of (N, M, 4) candidates, in order."""
    order = candidates[..., 0].topk(count).indices
    return candidates.gather(1, order[..., None].expand(-1, -1, 4))


def best_distinct(candidates: Tensor) -> Tensor:
    """The best candidates in order. One that overlaps a better one gets a score of 0, and goes last."""
    candidates = ranked(candidates, min(CANDIDATES, candidates.shape[1]))
    score, centre, size = candidates.split([1, 2, 1], -1)
    apart = (centre[:, :, None] - centre[:, None]).abs().amax(-1)
    overlaps = (apart < 0.5 * torch.maximum(size, size.mT)).float().tril(-1).amax(-1, keepdim=True)
    return ranked(torch.cat([score * (1 - overlaps), centre, size], -1), candidates.shape[1])
