"""Which pixels are kept when the scenery is replaced: (N, H, W) weights from 0 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.fast.arrays import Array, as_array, as_tensor, floats, integers, library, numbers, take
from latent_augment.fast.opencv import resized
from latent_augment.geometry.coordinates import is_missing
from latent_augment.geometry.devices import constant

PAINTED_SIDES = (96, 256)  # the limits of the cells along the longer side. Between them a cell is two pixels wide
COMPARED_SIDE, NEIGHBOURHOOD = 32, 5  # cells along the longer side, and those among which colours are compared
COLOUR_WEIGHT, SHARPNESS = 3.0, 1.2  # logits; weight for each logit
DISC, SMALLEST_DISC = 0.015, 3.0  # a point's radius, as a share of the longer side and in pixels
SPANNED = 0.75  # of a box's width and of its height, by the outline of an object that it holds
FADING = 2.0  # logits for each side of a window beyond it
_ABSENT = 100.0  # logits taken from an empty slot


def paint(windows: Array, logits: Array, size: tuple[int, ...]) -> Array:
    """(N, K, M, M) logits over (N, K, 3) windows -> their greatest, on a coarse (N, 1, h, w) grid over the picture.

    An outline that reaches its window's edge goes on for a while, as a body does below a face.
    """
    (count, slots, cells, _), at = logits.shape, windows.reshape(-1, 3)
    grid = _grid(size, min(max(max(size) // 2, PAINTED_SIDES[0]), PAINTED_SIDES[1]))
    painted = logits.reshape(-1, cells, cells) - _ABSENT * floats(at[:, 2:, None] == 0)
    for axis, (side, length) in enumerate(zip(size[::-1], grid[::-1], strict=True)):
        places = (numbers(length, at, 0.5) * (side / length) - at[:, axis, None]) * (cells / at[:, 2:].clip(1)) - 0.5
        inside = places.clip(0, cells - 1.001)
        first, rows = integers(inside), painted.mT
        before, after = take(rows, first), take(rows, first + 1)
        painted = before + (after - before) * (inside % 1)[..., None] - abs(places - inside)[..., None] * FADING / cells
    return library(painted).amax(painted.reshape(count, slots, 1, *grid), 1)


def snap_to_edges(pictures: Array, logits: Array) -> Array:
    """Where `paint`'s logits are unsure, a cell goes by whether it is more like the object or the scenery near it.

    `pictures` is (N, C, H, W), uint8 or float32, in any range.
    """
    colours, coarse = resized(pictures, logits.shape[2:]), _grid(logits.shape[2:], COMPARED_SIDE)
    line = resized(_dividing_lines(floats(resized(colours, coarse)), resized(logits, coarse)), logits.shape[2:])
    evidence = (line[:, :-1] * colours).sum(1) + line[:, -1]
    weights = SHARPNESS * (COLOUR_WEIGHT * evidence.clip(-1, 1)[:, None] + logits) + 0.5
    return resized(weights, pictures.shape[2:])[:, 0].clip(0, 1)


def _dividing_lines(colours: Array, logits: Array) -> Array:
    """Slopes for each channel and an offset, which give 1 at the object's colour nearby and -1 at the scenery's.

    Where the two cannot be told apart, they give about 0.
    """
    xp, (height, width), device = library(colours), colours.shape[2:], as_tensor(colours).device
    low = xp.amin(colours, (2, 3))[..., None, None]
    span = (xp.amax(colours, (2, 3))[..., None, None] - low).clip(1e-12)
    colours = (colours - low) / span
    moments = xp.concatenate([colours, (colours**2).sum(1)[:, None], xp.ones_like(logits)], 1)
    shares = (0.5 + 0.5 * xp.tanh((xp.stack([logits, -logits], 1) - 1) / 2)) ** 2
    sums = _blur(height, device) @ (shares * moments[:, None]) @ _blur(width, device)
    means = sums[:, :, :-1] / (sums[:, :, -1:] + 1e-9)
    means, squares = means[:, :, :-1], means[:, :, -1]
    scatter, apart = (squares - (means**2).sum(2)).sum(1).clip(0), means[:, 0] - means[:, 1]
    slopes = 2 * apart / ((apart**2).sum(1) + 2 * scatter + 1e-3)[:, None]
    offset = -(slopes * ((means[:, 0] + means[:, 1]) / 2 + low / span)).sum(1)
    return xp.concatenate([slopes / span, offset[:, None]], 1)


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
def _blur(side: int, device: torch.device) -> Array:
    """(side, side) weights that sum each cell's neighbourhood."""
    cells = torch.arange(side, dtype=torch.float32, device=device)
    return as_array((1 - (cells - cells[:, None]).abs() / NEIGHBOURHOOD).clamp(min=0))
