"""Displacement fields over a window: (N, 2, G, G), x then y, cell-centred, in units of the window's side."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

FADE_WIDTH = 0.1  # of the window's side
INVERSION_ROUNDS = 3
INVERSION_DAMPING = 0.7
MAX_STRETCH = 0.78  # a backward field may shorten no direction by more than this share


@functools.cache
def cell_centres(size: int, device: torch.device) -> Tensor:
    """(2, size, size) positions from -1 to 1, as `grid_sample` counts them."""
    with torch.inference_mode(False):
        axis = (2 * torch.arange(size, dtype=torch.float32, device=device) + 1) / size - 1
        return torch.stack(torch.meshgrid(axis, axis, indexing="xy"))


@functools.cache
def fade(size: int, device: torch.device) -> Tensor:
    """(size, size) weights that fall smoothly to exactly 0 in the outermost cells."""
    with torch.inference_mode(False):
        index = torch.arange(size, dtype=torch.float32, device=device)
        ramp = (torch.minimum(index, size - 1 - index) / (FADE_WIDTH * size)).clamp(max=1)
        ramp = ramp * (2 - ramp)
        return ramp[:, None] * ramp


def sample(values: Tensor, positions: Tensor) -> Tensor:
    """(N, C, H, W) values, read bilinearly at (N, 2, h, w) positions from -1 to 1."""
    return F.grid_sample(values, positions.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)


def invert(forward: Tensor) -> Tensor:
    """Where each cell comes from, given where each cell goes.

    The iteration is damped and cut short, so that a forward field which folds (one part hides another) becomes a
    backward field which only compresses.
    """
    centres = cell_centres(forward.shape[-1], forward.device)
    backward = -INVERSION_DAMPING * forward
    for _ in range(INVERSION_ROUNDS):
        backward = backward - INVERSION_DAMPING * (backward + sample(forward, centres + 2 * backward))
    return backward * (fade(forward.shape[-1], forward.device) > 0)


def shortening(field: Tensor) -> Tensor:
    """The largest share by which any direction is shortened, at each cell's four corners: (N, 2, 2, G-1, G-1).

    It is minus the least eigenvalue of the symmetric gradient. Inside a bilinear cell it is no larger.
    """
    half = field * (field.shape[-1] / 2)
    across, down = half[..., 1:] - half[..., :-1], half[..., 1:, :] - half[..., :-1, :]
    across = torch.stack([across[..., 1:, :], across[..., :-1, :]], 2)[:, :, :, None]
    down = torch.stack([down[..., 1:], down[..., :-1]], 2)[:, :, None]
    xx, yx, xy, yy = across[:, 0], across[:, 1], down[:, 0], down[:, 1]
    squeeze, shear = xx - yy, xy + yx
    return (squeeze * squeeze + shear * shear + 1e-12).sqrt() - xx - yy


def without_folds(field: Tensor) -> Tensor:
    """Scale a field down until p + field(p) is strongly monotone, and so invertible."""
    worst = shortening(field).amax((1, 2, 3, 4)).clamp(min=MAX_STRETCH)
    return field * (MAX_STRETCH / worst)[:, None, None, None]
