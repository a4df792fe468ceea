"""Resampling in torch: the reference. Batched, differentiable in the pixels, and it never waits for a GPU."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.warp.field import Warp
from latent_augment.warp.rows import as_bits

# Output is made in bands of rows, which bounds the temporaries. A CPU likes them to fit its cache.
_CPU_BAND_PIXELS = 2**18
_GPU_BAND_PIXELS = 2**25


def resample(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    """Warp (B, ..., H, W) pictures, bilinearly or by copying the nearest pixel. Beyond the edge they are mirrored."""
    batch, (height, width) = len(pictures), pictures.shape[-2:]
    planes = pictures.reshape(batch, -1, height, width)
    source = as_bits(planes).flatten(2) if nearest else planes.to(_working_dtype(planes.dtype))
    band_rows = max(1, (_CPU_BAND_PIXELS if pictures.is_cpu else _GPU_BAND_PIXELS) // (batch * width))
    bands = []
    for top in range(0, height, band_rows):
        rows = slice(top, min(top + band_rows, height))
        centres = _pixel_centres(rows, width, pictures.device)
        positions = _source_positions(warp, centres, top)
        if nearest:
            bands.append(_gather(source, positions, height, width))
            continue
        # grid_sample's rounding would disturb pixels that do not move.
        moved = positions != centres
        band = torch.where(moved[:, :1] | moved[:, 1:], _interpolate(source, positions), source[:, :, rows])
        bands.append((band if planes.is_floating_point() else band.round_()).to(planes.dtype))
    output = (bands[0] if len(bands) == 1 else torch.cat(bands, 2)).reshape(pictures.shape)
    return output if output.dtype == pictures.dtype else output.view(pictures.dtype)


def _working_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.itemsize <= 2 or dtype == torch.float32 else torch.float64


def _pixel_centres(rows: slice, width: int, device: torch.device) -> Tensor:
    """(1, 2, rows, W), in pixel-edge coordinates."""
    x = torch.arange(0.5, width, dtype=torch.float32, device=device)
    y = torch.arange(rows.start + 0.5, rows.stop, dtype=torch.float32, device=device)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))[None]


def _source_positions(warp: Warp, centres: Tensor, top: int) -> Tensor:
    """(B, 2, rows, W): where each pixel of the band that starts at row `top` comes from."""
    corners, sides = warp.windows[..., None, None].split([2, 1], dim=2)
    fields = warp.scaled_fields(sides)
    scales = 2 / sides.clamp(min=1)
    biases = -1 - corners * scales
    positions = centres.repeat(len(warp), 1, 1, 1)
    # With many objects in one picture, each slot need only visit the pixels that can have reached its window.
    crowded = positions.is_cpu and len(warp) == 1 and fields.shape[1] > 1
    reach = 0
    for slot in range(fields.shape[1]):
        near = (..., slice(None), slice(None))
        if crowded:
            x, y, side = map(int, warp.windows[0, slot].tolist())
            near = (..., _padded_span(y - top, side, reach), _padded_span(x, side, reach))
        part = positions[near]
        if part.numel():
            grid = torch.addcmul(biases[:, slot], part, scales[:, slot]).permute(0, 2, 3, 1)
            part += F.grid_sample(fields[:, slot], grid, align_corners=False)
            if crowded:
                reach = max(reach, math.ceil((part - centres[near]).abs_().max()))
    return positions


def _padded_span(start: int, length: int, padding: int) -> slice:
    return slice(max(0, start - padding), max(0, start + length + padding))


def _interpolate(source: Tensor, positions: Tensor) -> Tensor:
    height, width = source.shape[-2:]
    x, y = positions.to(source.dtype).unbind(1)
    grid = torch.stack([x * (2 / width), y * (2 / height)], -1).sub_(1)
    return F.grid_sample(source, grid, padding_mode="reflection", align_corners=False)


def _gather(source: Tensor, positions: Tensor, height: int, width: int) -> Tensor:
    """Pixels of flat (B, C, H * W) planes by index, so that every value survives exactly."""
    x, y = positions.floor().unbind(1)
    index = _mirror(y, height) * width + _mirror(x, width)
    return source.gather(2, index.flatten(1)[:, None].expand(-1, source.shape[1], -1)).unflatten(2, x.shape[1:])


def _mirror(index: Tensor, size: int) -> Tensor:
    index = index - (index / (2 * size)).floor_() * (2 * size)
    return torch.minimum(index, 2 * size - 1 - index).long().clamp_(0, size - 1)
