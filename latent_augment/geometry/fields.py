"""Displacement fields over a window: (N, 2, G, G), x then y, cell-centred, in units of the window's side."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.geometry.devices import constant, send

FADE_WIDTH = 0.1  # of the window's side
INVERSION_SHARES = (1.0, 1.0, 0.55, 0.4)  # of its error that each round of an inversion mends; the last ones damp it
INVERSION_REACH = 4  # cells
RELAXATIONS = 3
GENTLE_STRETCH, MAX_STRETCH = 0.63, 0.78  # shares by which a backward field shortens: smoothed from, and at most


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


@constant
def interpolation(knots: int, size: int, device: torch.device) -> Tensor:
    """(knots, size) weights that spread values linearly. On small planes a product beats `F.interpolate`."""
    return F.interpolate(torch.eye(knots, device=device)[None], size, mode="linear", align_corners=True)[0]


def sample(values: Tensor, positions: Tensor, beyond: str = "border") -> Tensor:
    """(N, C, H, W) values, read bilinearly at (N, 2, h, w) positions from -1 to 1."""
    return F.grid_sample(values, positions.permute(0, 2, 3, 1), padding_mode=beyond, align_corners=False)


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """(N, 2, 2) matrices times (N, 2, H, W) vectors."""
    return torch.addcmul(matrices[..., :1, None] * vectors[:, :1], matrices[..., 1:, None], vectors[:, 1:])


def turned(values: Tensor, rotations: Tensor) -> Tensor:
    """(N, C, S, S) values, each read at its own place times an (N, 2, 2) rotation of less than half a turn."""
    size = int(values.shape[-1])  # A trace takes an int for a constant.

    def read(values: Tensor) -> Tensor:
        grid = cell_centres(size, values.device).permute(1, 2, 0).reshape(-1, 2) @ rotations.transpose(1, 2)
        return F.grid_sample(values, grid.view(-1, size, size, 2), padding_mode="border", align_corners=False)

    return _where_needed(lambda: rotations[:, 1, 0] != 0, read, values)


def _where_needed(needed: Callable[[], Tensor], change: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """`change(values)`, which leaves most (N, C, H, W) values alone. A CPU can ask first without a stall."""
    if not values.is_cpu:
        return change(values)
    rows = needed().view(-1, 1, 1, 1)
    return change(values).where(rows, values) if torch.jit.is_tracing() or rows.any() else values


def finished(forward: Tensor, outline: Tensor) -> Tensor:
    """A backward field without folds, whose motion dies within a cell of an (N, 1, G, G) outline from 0 to 1."""
    gate = (3 * outline - 1).clamp(0, 1)
    return without_folds(invert(forward * gate) * (2 * F.avg_pool2d(gate, 3, 1, 1)).clamp(max=1))


def invert(forward: Tensor) -> Tensor:
    """Where each cell comes from, given where each cell goes.

    Each cell starts from the largest motion near it. So where a forward field folds, the part that moves further
    hides the other, as a nose does a cheek, and the backward field only compresses.
    """
    centres, reach = cell_centres(forward.shape[-1], forward.device), INVERSION_REACH
    pull = -2 * forward  # a window is 2 across, as `sample` counts
    largest = F.max_pool2d(torch.cat([pull, -pull], 1).relu(), (1, 2 * reach + 1), 1, (0, reach))
    backward = torch.sub(*F.max_pool2d(largest, (2 * reach + 1, 1), 1, (reach, 0)).split(2, 1))
    for share in INVERSION_SHARES:
        met = sample(pull, centres + backward, "zeros")
        backward = met if share == 1 else backward + share * (met - backward)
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
    dilation, squeeze, shear = F.conv2d(field, _strain_kernel(int(field.shape[-1]), field.device)).float().split(4, 1)
    return (squeeze * squeeze + shear * shear + 1e-12).sqrt() - dilation


def without_folds(field: Tensor) -> Tensor:
    """The field changed so that p + field(p) is strongly monotone, and so invertible.

    It is smoothed where it stretches the picture too far. Only if that is not enough is all of it scaled down.
    """
    return _where_needed(lambda: shortening(field).flatten(1).amax(1) > GENTLE_STRETCH, _relaxed, field)


def _relaxed(field: Tensor) -> Tensor:
    inner = fade(int(field.shape[-1]), field.device).sign()
    for _ in range(RELAXATIONS):
        worst = F.max_pool2d(shortening(field).amax(1, keepdim=True), 2, 1, 1)
        field = field + ((worst - GENTLE_STRETCH).relu() / 0.2).minimum(inner) * (F.avg_pool2d(field, 3, 1, 1) - field)
    return field / (shortening(field).amax((1, 2, 3), keepdim=True) / MAX_STRETCH).clamp(min=1)
