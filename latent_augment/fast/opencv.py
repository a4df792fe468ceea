"""Resampling with OpenCV, several times faster on a CPU than torch. It is used when it is installed."""

import functools
import importlib
import math
import threading
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from latent_augment.fast.arrays import Array, as_array, as_tensor, on_host

_MAX_SIDE = 32766  # remap keeps coordinates in 16 bits.
_MAX_MAP_PIXELS = 2**26
_MAX_SCRATCH_BYTES = 2**24
_BAND_PIXELS = 2**16  # Small temporaries stay in the cache, and spare the page faults of fresh memory.
_INTERPOLATED = {torch.uint8, torch.uint16, torch.int16, torch.float16, torch.bfloat16, torch.float32, torch.float64}
_scratch = threading.local()


def _scratch_array(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Memory that each thread uses again. Faulting fresh pages in takes as long as resampling them."""
    size, buffers = math.prod(shape) * np.dtype(dtype).itemsize, vars(_scratch)
    if size > _MAX_SCRATCH_BYTES:
        return np.empty(shape, dtype)
    if len(buffers.get(name, ())) < size:
        buffers[name] = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, buffers[name])


@functools.cache
def load_opencv() -> ModuleType | None:
    try:
        cv2 = importlib.import_module("cv2")
    except ImportError:  # Also a desktop build on a server without libGL.
        return None
    return cv2 if hasattr(cv2, "remap") else None  # Uninstalling one of two builds leaves an empty package.


def resized(planes: Array, size: Sequence[int]) -> Array:
    """(N, C, h, w) uint8 or float32 planes, bilinearly at another height and width. Without OpenCV they are float32."""
    if not on_host(planes) or (cv2 := load_opencv()) is None:
        return as_array(torch.nn.functional.interpolate(as_tensor(planes).float(), tuple(size), mode="bilinear"))
    count, channels = planes.shape[:2]
    if _is_interleaved(planes):
        result = np.empty((count, *size, channels), planes.dtype)
        for source, target in zip(planes.transpose(0, 2, 3, 1), result, strict=True):
            cv2.resize(source, size[::-1], target)
        return result.transpose(0, 3, 1, 2)
    result = np.empty((count, channels, *size), planes.dtype)
    for plane in np.ndindex(count, channels):
        cv2.resize(planes[plane], size[::-1], result[plane])
    return result


def _is_interleaved(planes: np.ndarray) -> bool:
    """Whether (..., C, H, W) planes lie in memory as OpenCV's pixels do."""
    return planes.strides[-3::2] == (planes.itemsize, planes.shape[-3] * planes.itemsize)


def _pixels(cv2: ModuleType, planes: np.ndarray) -> np.ndarray:
    return planes.transpose(1, 2, 0) if _is_interleaved(planes) else cv2.merge(list(planes))


def _put_pixels(cv2: ModuleType, pixels: np.ndarray, planes: np.ndarray) -> None:
    """Undo `_pixels`. Further channels are dropped."""
    if _is_interleaved(planes) and pixels.shape[2:] == planes.shape[:1]:
        planes[...] = pixels.transpose(2, 0, 1)
    else:
        for plane, values in zip(planes, cv2.split(pixels), strict=False):
            plane[...] = values


def can_blend(pictures: Tensor) -> bool:
    return pictures.is_cpu and pictures.dtype == torch.uint8 and load_opencv() is not None


def blend(clip: np.ndarray, other: np.ndarray, tones: np.ndarray, kept: np.ndarray) -> None:
    """Mix 1 or C planes, in (C, 256) tones, into a (T, C, H, W) clip, but for (T, H, W) 255ths. All are uint8."""
    cv2: Any = load_opencv()
    table, band_rows = tones.T[None].copy(), max(1, _BAND_PIXELS // clip.shape[3])
    for top in range(0, clip.shape[2], band_rows):
        rows = slice(top, top + band_rows)
        new = cv2.LUT(_pixels(cv2, np.broadcast_to(other[:, rows], clip[0, :, rows].shape)), table)
        for frame, share in zip(clip[:, :, rows], kept[:, rows], strict=True):
            weights = cv2.merge([share] * len(frame))  # `blendLinear` takes two or three times as long
            mixed = cv2.multiply(_pixels(cv2, frame), weights, scale=1 / 255)
            _put_pixels(cv2, cv2.add(mixed, cv2.multiply(new, ~weights, scale=1 / 255), mixed), frame)


def can_resample(dtype: torch.dtype, height: int, width: int, side: int, *, nearest: bool) -> bool:
    # The map has all of the window's rows, which is wasteful for a thin strip of a large window.
    map_fits = side * width <= min(_MAX_MAP_PIXELS, 8 * height * width + 2**16)
    suits = (nearest or dtype in _INTERPOLATED) and max(height, width, side) <= _MAX_SIDE
    return suits and map_fits and load_opencv() is not None


def resample(
    pictures: Tensor, output: Tensor, area: Any, window: tuple[int, int, int], field: np.ndarray, *, nearest: bool
) -> None:
    """Warp `pictures[area]`, (..., C, H, W), by one (2, G, G) field into `output[area]`, which starts as its copy.

    The indexing is done here because NumPy's costs a tenth of torch's.
    """
    cv2: Any = load_opencv()
    if pictures.dtype in (torch.float16, torch.bfloat16):
        widened = pictures[area].float()
        resample(widened.clone(), widened, ..., window, field, nearest=False)
        output[area] = widened
        return
    sources, (left, top, side), cells = pictures.numpy()[area], window, field.shape[-1]
    moves: Any = field.any(0)
    rows = _moving_span(top, side, moves.any(1).tolist(), sources.shape[-2])
    columns = _moving_span(left, side, moves.any(0).tolist(), sources.shape[-1])
    if rows.start >= rows.stop or columns.start >= columns.stop:
        return

    # Between the outermost cell centres, enlarging the cells' own source positions gives every pixel's.
    corner = np.array([[[left - 0.5]], [[top - 0.5]]], np.float32)
    coarse = (field + _cell_centres(cells)) * side + corner
    wide = cv2.resize(coarse.reshape(2 * cells, cells), (side, 2 * cells))
    wide = wide[:, columns.start - left : columns.stop - left]
    positions = _scratch_array("positions", (2, side, wide.shape[1]), np.float32)
    cv2.resize(wide[:cells], positions.shape[:0:-1], positions[0])
    cv2.resize(wide[cells:], positions.shape[:0:-1], positions[1])
    positions = positions[:, rows.start - top : rows.stop - top]

    targets = output.numpy()[area][..., rows, columns]
    for frame in np.ndindex(sources.shape[:-3]) if sources.ndim > 3 else [...]:
        source, target = sources[frame], targets[frame]
        if not nearest and len(source) in (3, 4):
            _remap_colour(cv2, source, target, positions)
        else:
            for source_plane, target_plane in zip(source, target, strict=True):
                target_plane[...] = _remap_plane(cv2, source_plane, positions, nearest)


@functools.cache
def _cell_centres(cells: int) -> np.ndarray:
    """(2, G, G), as shares of the window's side."""
    return (np.indices((cells, cells), np.float32)[::-1] + 0.5) / cells


def _moving_span(start: int, side: int, moves: list[bool], size: int) -> slice:
    """The picture's pixels, along one axis, between the centres of the still cells around those that move."""
    if True not in moves:
        return slice(0, 0)
    before, after = (
        math.ceil((max(run.index(True), 1) - 0.5) * side / len(moves) - 0.5) for run in (moves, moves[::-1])
    )
    return slice(max(0, start + before), min(size, start + side - after))


def _remap_plane(cv2: ModuleType, plane: np.ndarray, positions: np.ndarray, nearest: bool) -> np.ndarray:
    if nearest and plane.itemsize == 8:  # remap has no 64-bit integers: move each as two halves.
        return _remap_plane(cv2, plane[..., None].view(np.int32), positions, nearest).view(plane.dtype)[..., 0]
    return cv2.remap(plane, *positions, cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def _remap_colour(cv2: ModuleType, source: np.ndarray, target: np.ndarray, positions: np.ndarray) -> None:
    """Always as four interleaved channels: OpenCV 5 takes twice as long over three, and longer still over planes."""
    packed = len(source) == 3 and _is_interleaved(target) and source.dtype.char in "BHf"  # what cvtColor takes
    padded = _scratch_array("padded", (*source.shape[1:], 4), source.dtype)
    if packed:
        cv2.cvtColor(source.transpose(1, 2, 0), cv2.COLOR_RGB2RGBA, padded)
    else:
        cv2.merge([*source, source[0]][:4], padded)
    band_rows = max(1, _BAND_PIXELS // positions.shape[2])
    for top in range(0, positions.shape[1], band_rows):
        moved = _remap_plane(cv2, padded, positions[:, top : top + band_rows], nearest=False)
        band = target[:, top : top + band_rows]
        if packed:
            cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB, dst=band.transpose(1, 2, 0))
        else:
            _put_pixels(cv2, moved, band)
