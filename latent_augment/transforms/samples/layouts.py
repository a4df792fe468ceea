"""NumPy arrays and PIL images as tensors, and back."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

# Modes whose values must not be averaged: bits, palette indices, a hue that wraps around, signed bytes.
DISCRETE_MODES = frozenset({"1", "P", "PA", "HSV", "LAB"})
DIRECT_MODES = frozenset({"L", "RGB", "RGBA", "I;16", "I;16B", "I", "F"})  # which hold grey or RGB light
_MOST_IDS = 64
_BRIGHTNESS_FIRST = frozenset({"LA", "La", "LAB", "YCbCr"})
_NEED_CONVERSION = frozenset({"1", "P", "PA", "HSV", "CMYK"})


def from_array(array: np.ndarray) -> Tensor:
    """A tensor that shares the array's memory where torch can."""
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Expected an array of real numbers, not of {array.dtype}. Convert it with astype.")
    strides_suit = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    if not (strides_suit and array.flags.writeable and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="K")
    return torch.from_numpy(array)


def channels_first(array: np.ndarray, leading: int = 0, *, batched: bool = False) -> Tensor:
    """(..., H, W) or (..., H, W, C), with `leading` axes in front, as a (..., C, H, W) view or a batch of one."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"Expected a NumPy array, not {type(array).__name__}. Convert it with np.asarray.")
    if array.ndim - leading not in (2, 3):
        front = "N, " * leading
        raise ValueError(f"Expected an array of shape ({front}H, W) or ({front}H, W, C), not {array.shape}.")
    planes = array[..., None, :, :] if array.ndim - leading == 2 else array.swapaxes(-1, -2).swapaxes(-2, -3)
    return from_array(planes[None] if batched else planes)


def channels_last(values: Tensor, like: np.ndarray) -> np.ndarray:
    """Undo `channels_first`."""
    return values.numpy().swapaxes(-3, -2).swapaxes(-2, -1).reshape(like.shape).astype(like.dtype, copy=False)


def from_pil(image: Image.Image) -> Tensor:
    """The stored values, (C, H, W)."""
    array = np.array(image)
    return channels_first(array.view(np.uint8) if image.mode == "1" else array)


def to_pil(values: Tensor, like: Image.Image) -> Image.Image:
    """Undo `from_pil`, keeping the mode, the palette and `info`."""
    array = values.permute(1, 2, 0).numpy()
    image = like.copy()
    data = np.ascontiguousarray(array, ">u2" if like.mode == "I;16B" else None).tobytes()
    image.frombytes(data, "raw", "1;8" if like.mode == "1" else like.mode)
    return image


def appearance(image: Image.Image, values: Tensor) -> Tensor:
    """What the nets should look at, given the image's stored values."""
    if image.mode in _NEED_CONVERSION:
        return from_pil(image.convert("RGBA" if image.mode.startswith("P") else "RGB"))
    return values[:1] if image.mode in _BRIGHTNESS_FIRST else values


def is_like_a_mask(image: Image.Image) -> bool:
    """By its palette, or its few values."""
    return (
        image.mode in ("1", "P")
        or (image.convert("I") if image.mode[0] == "I" else image).getcolors(_MOST_IDS) is not None
    )
