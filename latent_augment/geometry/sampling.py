"""Resampling in torch: the reference. Batched, differentiable in the pixels, and it never waits for a GPU."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.geometry.devices import as_bits, copying, full_precision
from latent_augment.geometry.warp import Warp, in_pixels

# Output is made in bands of rows, which bounds the temporaries. A CPU likes them to fit its cache.
_CPU_BAND_PIXELS = 2**18
_GPU_BAND_PIXELS = 2**25


def resample(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    """Warp (B, ..., H, W) pictures, bilinearly or by copying the nearest pixel. Beyond the edge they are mirrored."""
    batch, (height, width) = len(pictures), pictures.shape[-2:]
    planes = pictures.reshape(batch, -1, height, width)
    source = as_bits(planes).flatten(2) if nearest else planes.to(_working_dtype(planes))
    band_rows = max(1, (_CPU_BAND_PIXELS if pictures.is_cpu else _GPU_BAND_PIXELS) // (batch * width))
    x, all_y = (torch.arange(0.5, side, dtype=torch.float32, device=pictures.device) for side in (width, height))
    bands = []
    for n, (y, old) in enumerate(zip(all_y[:, None].split(band_rows), planes.split(band_rows, 2), strict=True)):
        positions = _source_positions(warp, (x, y), n * band_rows)
        if nearest:  # by index, so that every value survives exactly
            index = _nearest_pixels(positions, height, width).expand(-1, planes.shape[1], -1)
            bands.append(source.gather(2, index).view(old.shape).view(old.dtype))
        elif planes.dtype == torch.uint8 and max(height, width) <= 2**12:
            bands.append(_read(source, positions).round_().short().byte())  # by way of int16, 6 times as fast
        else:  # grid_sample's own rounding would disturb the pixels that do not move
            still, new = (positions[:, :1] == x) & (positions[:, 1:] == y), _read(source, positions)
            new = (new if old.is_floating_point() else new.round_()).to(old.dtype)
            bands.append(copying(lambda old, new, still=still: old.where(still, new), old, new))
    return (bands[0] if len(bands) == 1 else torch.cat(bands, 2)).reshape(pictures.shape)


def _working_dtype(planes: Tensor) -> torch.dtype:
    """One that holds every value exactly, where the device is known to have float64. Apple's GPUs do not."""
    wide = planes.dtype.itemsize > 2 and planes.dtype != torch.float32
    return torch.float64 if wide and (planes.is_cpu or planes.is_cuda) else torch.float32


def _source_positions(warp: Warp, centres: tuple[Tensor, Tensor], top: int) -> Tensor:
    """(B, 2, rows, W): where each pixel of the band that starts at row `top` comes from."""
    corners, sides = warp.windows[..., None, None].split([2, 1], dim=2)
    fields = in_pixels(warp.fields, warp.windows)
    scales = 2 / sides.clamp(min=1)
    biases = -1 - corners * scales

    # The first slot is read on a regular grid, one axis at a time, which is far cheaper.
    across = _cell_weights(centres[0] * scales[:, 0] + biases[:, 0, :1], fields.shape[-1])
    down = _cell_weights(centres[1].T * scales[:, 0] + biases[:, 0, 1:], fields.shape[-1])
    with full_precision(fields.device):
        positions = down.mT @ (fields[:, 0] @ across)
    # With many objects in one picture, each slot need only visit the pixels that can have reached its window.
    crowded = positions.is_cpu and len(warp) == 1 and fields.shape[1] > 1
    reach = math.ceil(positions.abs().max()) if crowded else 0
    for axis in (0, 1):
        positions[:, axis].add_(centres[axis])

    for slot in range(1, fields.shape[1]):
        rows = columns = slice(None)
        if crowded:
            x, y, side = map(int, warp.windows[0, slot].tolist())
            rows, columns = (slice(max(0, at - reach), max(0, at + side + reach)) for at in (y - top, x))
        if (part := positions[..., rows, columns]).numel():
            grid = torch.addcmul(biases[:, slot], part, scales[:, slot]).permute(0, 2, 3, 1)
            part += F.grid_sample(fields[:, slot], grid, align_corners=False)
            if crowded:
                moved = part[0, 0] - centres[0][columns], part[0, 1] - centres[1][rows]
                reach = max(reach, *(math.ceil(shift.abs_().max()) for shift in moved))
    return positions


def _cell_weights(places: Tensor, cells: int) -> Tensor:
    """(B, 1, 1, N) places from -1 to 1 in a window -> (B, 1, cells, N) weights of linear interpolation."""
    numbers = torch.arange(cells, dtype=torch.float32, device=places.device)[:, None]
    return (1 - ((places + 1) * (cells / 2) - 0.5 - numbers).abs_()).clamp_(min=0)


def _nearest_pixels(positions: Tensor, height: int, width: int) -> Tensor:
    """(B, 1, rows * W): the place in a flattened plane of the pixel under each mirrored position. Uses them up."""
    for axis, side in enumerate((width, height)):
        positions[:, axis].remainder_(2 * side).sub_(side).abs_().neg_().add_(side).clamp_(max=side - 1)
    x, y = positions.long().flatten(2).split(1, 1)
    return x.add(y, alpha=width)


def _read(source: Tensor, positions: Tensor) -> Tensor:
    """Uses up `positions`."""
    grid = positions.to(source.dtype)
    for axis in (0, 1):
        grid[:, axis].mul_(2 / source.shape[-1 - axis])
    return F.grid_sample(source, grid.sub_(1).permute(0, 2, 3, 1), padding_mode="reflection", align_corners=False)
