"""NumPy arrays and PIL images as tensors, and back."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

# Modes whose values must not be averaged: bits, palette indices, a hue that wraps around, signed bytes.
DISCRETE_MODES = frozenset({"1", "P", "PA", "HSV", "LAB"})
_BRIGHTNESS_FIRST = frozenset({"LA", "La", "LAB", "YCbCr"})
_NEED_CONVERSION = frozenset({"1", "P", "PA", "HSV", "CMYK"})


def from_array(array: np.ndarray) -> Tensor:
    """A tensor that shares the array's memory where torch can."""
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        kind = f"an array of {array.dtype}" if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"Expected a NumPy array of numbers, not {kind}. Convert it with np.asarray.")
    strides_suit = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    if not (strides_suit and array.flags.writeable and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def to_array(values: Tensor, like: np.ndarray) -> np.ndarray:
    return values.numpy().astype(like.dtype, copy=False)


def channels_first(array: np.ndarray, leading: int = 0) -> Tensor:
    """(..., H, W) or (..., H, W, C), with `leading` axes in front, as a (..., C, H, W) view."""
    values = from_array(array)
    if array.ndim - leading not in (2, 3):
        front = "N, " * leading
        raise ValueError(f"Expected an array of shape ({front}H, W) or ({front}H, W, C), not {array.shape}.")
    return values.unsqueeze(leading) if array.ndim - leading == 2 else values.movedim(-1, leading)


def channels_last(values: Tensor, like: np.ndarray) -> np.ndarray:
    """Undo `channels_first`."""
    return np.moveaxis(to_array(values, like), -3, -1).reshape(like.shape)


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
