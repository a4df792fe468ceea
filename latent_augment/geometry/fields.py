"""Displacement fields over a window: (N, 2, G, G), x then y, cell-centred, in units of the window's side."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.geometry.devices import constant, send

FADE_WIDTH = 0.1  # of the window's side
INVERSION_ROUNDS = 2
INVERSION_DAMPING = 0.8
MAX_STRETCH = 0.78  # a backward field may shorten no direction by more than this share


@constant
def cell_centres(size: int, device: torch.device) -> Tensor:
    """(2, size, size) positions from -1 to 1, as `grid_sample` counts them."""
    axis = (2 * torch.arange(size, dtype=torch.float32, device=device) + 1) / size - 1
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"))


@constant
def fade(size: int, device: torch.device) -> Tensor:
    """(size, size) weights that fall smoothly to exactly 0 in the outermost cells."""
    index = torch.arange(size, dtype=torch.float32, device=device)
    ramp = (torch.minimum(index, size - 1 - index) / (FADE_WIDTH * size)).clamp(max=1)
    ramp = ramp * (2 - ramp)
    return ramp[:, None] * ramp


def sample(values: Tensor, positions: Tensor, beyond: str = "border") -> Tensor:
    """(N, C, H, W) values, read bilinearly at (N, 2, h, w) positions from -1 to 1."""
    return F.grid_sample(values, positions.permute(0, 2, 3, 1), padding_mode=beyond, align_corners=False)


def invert(forward: Tensor) -> Tensor:
    """Where each cell comes from, given where each cell goes.

    The iteration is damped and cut short, so that a forward field which folds (one part hides another) becomes a
    backward field which only compresses.
    """
    centres = cell_centres(forward.shape[-1], forward.device)
    backward = pull = -2 * INVERSION_DAMPING * forward  # a window is 2 across, as `sample` counts
    for _ in range(INVERSION_ROUNDS):
        backward = sample(pull, centres + backward, "zeros").add(backward, alpha=1 - INVERSION_DAMPING)
    return backward * (0.5 * (fade(forward.shape[-1], forward.device) > 0))


@constant
def _strain_kernel(size: int, device: torch.device) -> Tensor:
    """From 2 x 2 cells to the dilation, squeeze and shear at each of their four centres: (3 * 4, 2, 2, 2)."""
    step, side = torch.tensor([-size / 2, size / 2]), torch.eye(2)
    across = (side[:, None, :, None] * step).expand(2, 2, 2, 2).flatten(0, 1)
    down = (side[None, :, None, :] * step[:, None]).expand(2, 2, 2, 2).flatten(0, 1)
    parts = [torch.stack(pair, 1) for pair in ((across, down), (across, -down), (down, across))]
    return send(torch.cat(parts).float(), device)


def shortening(field: Tensor) -> Tensor:
    """The largest share by which any direction is shortened, at each square's four corners: (N, 4, G - 1, G - 1).

    It is minus the least eigenvalue of the symmetric gradient. Inside a bilinear square it is no larger.
    """
    dilation, squeeze, shear = F.conv2d(field, _strain_kernel(field.shape[-1], field.device)).float().split(4, 1)
    return (squeeze * squeeze + shear * shear + 1e-12).sqrt() - dilation


def without_folds(field: Tensor) -> Tensor:
    """Scale a field down until p + field(p) is strongly monotone, and so invertible."""
    return field / (shortening(field).amax((1, 2, 3), keepdim=True).clamp(min=MAX_STRETCH) / MAX_STRETCH)
