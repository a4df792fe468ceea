"""Resampling in torch: the reference. Batched, differentiable in the pixels, and it never waits for a GPU."""

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.arrays import full_precision
from latent_augment.warp.field import Warp
from latent_augment.warp.rows import as_bits

# Output is made in bands of rows, which bounds the temporaries. A CPU likes them to fit its cache.
_CPU_BAND_PIXELS = 2**18
_GPU_BAND_PIXELS = 2**25


def resample(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    """Warp (B, ..., H, W) pictures, bilinearly or by copying the nearest pixel. Beyond the edge they are mirrored."""
    batch, (height, width) = len(pictures), pictures.shape[-2:]
    planes = pictures.reshape(batch, -1, height, width)
    source = _pixel_numbers(planes) if nearest else planes.to(_working_dtype(planes.dtype))
    bits = as_bits(planes).flatten(2) if nearest else planes
    band_rows = max(1, (_CPU_BAND_PIXELS if pictures.is_cpu else _GPU_BAND_PIXELS) // (batch * width))
    # grid_sample's own rounding would disturb the pixels that do not move, unless they are rounded to bytes.
    rounds_away = planes.dtype == torch.uint8 and max(height, width) <= 2**12
    bands = []
    for top in range(0, height, band_rows):
        rows = slice(top, min(top + band_rows, height))
        centres = _pixel_centres(rows, width, pictures.device)
        positions = _source_positions(warp, centres, top)
        if nearest:  # by index, so that every value survives exactly
            index = _read(source, positions, "nearest").long().flatten(2).expand(-1, planes.shape[1], -1)
            bands.append(bits.gather(2, index).unflatten(2, positions.shape[2:]))
            continue
        still = None if rounds_away else (positions[:, :1] == centres[0]) & (positions[:, 1:] == centres[1])
        band = _read(source, positions, "bilinear")
        band = band if still is None else torch.where(still, source[:, :, rows], band)
        bands.append(_in_dtype(band, planes.dtype))
    output = (bands[0] if len(bands) == 1 else torch.cat(bands, 2)).reshape(pictures.shape)
    return output if output.dtype == pictures.dtype else output.view(pictures.dtype)


def _working_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.itemsize <= 2 or dtype == torch.float32 else torch.float64


def _in_dtype(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Uses up `values`."""
    if dtype.is_floating_point:
        return values.to(dtype)
    values.round_()
    return (values.short() if values.is_cpu and dtype == torch.uint8 else values).to(dtype)  # 6 times as fast


def _pixel_centres(rows: slice, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """x as (W,) and y as (rows, 1), in pixel-edge coordinates."""
    x = torch.arange(0.5, width, dtype=torch.float32, device=device)
    return x, torch.arange(rows.start + 0.5, rows.stop, dtype=torch.float32, device=device)[:, None]


def _source_positions(warp: Warp, centres: tuple[Tensor, Tensor], top: int) -> Tensor:
    """(B, 2, rows, W): where each pixel of the band that starts at row `top` comes from."""
    corners, sides = warp.windows[..., None, None].split([2, 1], dim=2)
    fields = warp.scaled_fields(sides)
    scales = 2 / sides.clamp(min=1)
    biases = -1 - corners * scales

    # The first slot is read on a regular grid, one axis at a time, which is far cheaper.
    across = _cell_weights(centres[0] * scales[:, 0] + biases[:, 0, :1], fields.shape[-1])
    down = _cell_weights(centres[1].T * scales[:, 0] + biases[:, 0, 1:], fields.shape[-1])
    with full_precision(fields.device):
        positions = down.mT @ (fields[:, 0] @ across)
    # With many objects in one picture, each slot need only visit the pixels that can have reached its window.
    crowded = positions.is_cpu and len(warp) == 1 and fields.shape[1] > 1
    reaches = fields[0].abs().amax((1, 2, 3)).ceil().cumsum(0).int().tolist() if crowded else []
    for axis in (0, 1):
        positions[:, axis].add_(centres[axis])

    for slot in range(1, fields.shape[1]):
        part = positions
        if crowded:
            (x, y, side), reach = map(int, warp.windows[0, slot].tolist()), reaches[slot - 1]
            part = positions[..., _padded_span(y - top, side, reach), _padded_span(x, side, reach)]
        if part.numel():
            grid = torch.addcmul(biases[:, slot], part, scales[:, slot]).permute(0, 2, 3, 1)
            part += F.grid_sample(fields[:, slot], grid, align_corners=False)
    return positions


def _cell_weights(places: Tensor, cells: int) -> Tensor:
    """(B, 1, 1, N) places from -1 to 1 in a window -> (B, 1, cells, N) weights of linear interpolation."""
    numbers = torch.arange(cells, dtype=torch.float32, device=places.device)[:, None]
    return (1 - ((places + 1) * (cells / 2) - 0.5 - numbers).abs_()).clamp_(min=0)


def _padded_span(start: int, length: int, padding: int) -> slice:
    return slice(max(0, start - padding), max(0, start + length + padding))


def _pixel_numbers(planes: Tensor) -> Tensor:
    """(B, 1, H, W): each pixel's place in its flattened plane, as a float that holds it exactly."""
    batch, _, height, width = planes.shape
    dtype = torch.float32 if height * width <= 2**24 else torch.float64
    return torch.arange(height * width, dtype=dtype, device=planes.device).view(height, width).expand(batch, 1, -1, -1)


def _read(source: Tensor, positions: Tensor, mode: str) -> Tensor:
    """Uses up `positions`."""
    grid = positions.to(source.dtype)
    for axis in (0, 1):
        grid[:, axis].mul_(2 / source.shape[-1 - axis])
    return F.grid_sample(source, grid.sub_(1).permute(0, 2, 3, 1), mode, "reflection", align_corners=False)
