"""Which pixels are kept when the scenery is replaced: (N, H, W) weights from 0 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.geometry.coordinates import is_missing
from latent_augment.geometry.devices import constant

PAINTED_SIDE, COMPARED_SIDE, NEIGHBOURHOOD = 256, 32, 5  # cells along the longer side; cells of the latter
COLOUR_WEIGHT, SHARPNESS = 3.0, 1.2  # logits; weight for each logit
DISC, SMALLEST_DISC = 0.015, 3.0  # a point's radius, as a share of the longer side and in pixels
SPANNED = 0.75  # of a box's width and of its height, by the outline of an object that it holds
FADING = 2.0  # logits for each side of a window beyond it
_ABSENT = -20.0


def paint(windows: Tensor, logits: Tensor, size: tuple[int, ...]) -> Tensor:
    """(N, K, M, M) logits over (N, K, 3) windows -> their greatest, on a coarse (N, 1, h, w) grid over the picture.

    An outline that reaches its window's edge goes on for a while, as a body does below a face.
    """
    weights, beyond, cells = [], [], logits.shape[-1]
    for axis, (side, count) in enumerate(zip(size[::-1], _grid(size, PAINTED_SIDE)[::-1], strict=True)):
        places = torch.arange(0.5, count, dtype=torch.float32, device=logits.device) * (side / count)
        places = (places - windows[..., axis, None]) / windows[..., 2:].clamp(min=1) * cells - 0.5
        numbers = torch.arange(cells, dtype=torch.float32, device=logits.device)[:, None]
        beyond.append((places - places.clamp(0, cells - 1)).abs() * (FADING / cells))
        weights.append((1 - (places.clamp(0, cells - 1)[:, :, None] - numbers).abs_()).clamp_(min=0))
    logits = logits.where(windows[..., 2, None, None] > 0, _ABSENT)
    return (weights[1].mT @ logits @ weights[0] - beyond[0][:, :, None] - beyond[1][..., None]).amax(1, keepdim=True)


def snap_to_edges(colours: Tensor, logits: Tensor) -> Tensor:
    """Where `paint`'s logits are unsure, a pixel goes by whether it is more like the object or the scenery near it.

    `colours` is (N, C, H, W) from 0 to 1.
    """
    size, grid = colours.shape[2:], _grid(colours.shape[2:], COMPARED_SIDE)
    small, prior = (F.interpolate(part, grid, mode="bilinear") for part in (colours, logits))
    moments = torch.cat([small, small.square().sum(1, keepdim=True), torch.ones_like(prior)], 1)
    sums = torch.stack([(prior - 1).sigmoid(), (-prior - 1).sigmoid()], 1).square() * moments[:, None]
    sums = _blur(grid[0], sums.device) @ sums @ _blur(grid[1], sums.device)
    means, squares = (sums[:, :, :-1] / (sums[:, :, -1:] + 1e-9)).split([small.shape[1], 1], 2)
    scatter = (squares - means.square().sum(2, keepdim=True)).sum(1).clamp(min=0)
    apart = means[:, 0] - means[:, 1]
    # Linear in the colour: 1 at the object's, and -1 at the scenery's, if they can be told apart.
    slope = 2 * apart / (apart.square().sum(1, keepdim=True) + 2 * scatter + 1e-3)
    offset = -(slope * means.mean(1)).sum(1, keepdim=True)
    line = F.interpolate(torch.cat([slope, offset], 1), size, mode="bilinear")
    evidence = line[:, -1:]
    for channel in range(colours.shape[1]):
        evidence.addcmul_(line[:, channel, None], colours[:, channel, None])
    logits = F.interpolate(logits, size, mode="bilinear").add_(evidence.clamp_(-1, 1), alpha=COLOUR_WEIGHT)
    return logits[:, 0].mul_(SHARPNESS).add_(0.5).clamp_(0, 1)


def feathered(mask: Tensor) -> Tensor:
    """All of an (N, H, W) bool mask, and a trace of the pixels that touch it."""
    return F.avg_pool2d(mask.float(), 3, 1, 1).square_().maximum(mask)


def discs(points: Tensor, size: tuple[int, ...]) -> Tensor:
    """Around (N, P, 2) points. Missing ones have none."""
    (x, y), radius, missing = points.unbind(-1), max(SMALLEST_DISC, DISC * max(size)), is_missing(points)
    across, down = (
        ((_centres(side, points) - 0.5 - at[..., None]) / radius).square_().clamp_(max=30).neg_().exp_().nan_to_num_(0)
        for at, side in zip((x, y), size[::-1], strict=True)
    )
    return (((down * ~missing[..., None]).mT @ across - 0.2) / (0.36 - 0.2)).clamp_(0, 1)  # exp(-1) at the radius


def unexplained_boxes(boxes: Tensor, windows: Tensor, matte: Tensor) -> Tensor:
    """The whole of those (N, B, 4) boxes that hold no window's centre, or that the matte does not span."""
    low, high = boxes.split(2, -1)
    centres = (windows[..., :2] + windows[..., 2:] / 2)[:, None]
    holds = ((centres > low[:, :, None]) & (centres < high[:, :, None])).all(-1) & (windows[:, None, :, 2] > 0)
    across, down = (
        (((at := _centres(side, boxes)) > low[..., axis, None] - 0.5) & (at < high[..., axis, None] + 0.5)).float()
        for axis, side in enumerate(matte.shape[:0:-1])
    )
    explained, solid = holds.any(2), (matte > 0.5).float()
    for along, met in ((across, down @ solid), (down, across @ solid.mT)):
        explained &= (along * met.sign()).sum(2) >= SPANNED * along.sum(2)
    return ((down * (~explained & (high > low).all(-1))[..., None]).mT @ across).clamp_(max=1)


def _grid(size: tuple[int, ...], longest: int) -> list[int]:
    return [max(1, min(side, round(side * longest / max(size)))) for side in size]


def _centres(side: int, like: Tensor) -> Tensor:
    return torch.arange(0.5, side, dtype=torch.float32, device=like.device)


@constant
def _blur(side: int, device: torch.device) -> Tensor:
    """(side, side) weights that sum each cell's neighbourhood."""
    cells = torch.arange(side, dtype=torch.float32, device=device)
    return (1 - (cells - cells[:, None]).abs() / NEIGHBOURHOOD).clamp(min=0)
