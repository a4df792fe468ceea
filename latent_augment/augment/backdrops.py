"""New scenery: random crops, flips and recolourings of the pictures in a folder."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.augment.draw import scenery_numbers
from latent_augment.errors import FootageError
from latent_augment.fast.arrays import Array, as_array, as_tensor
from latent_augment.fast.opencv import resized
from latent_augment.files.folders import PICTURE_SUFFIXES, STOCK_SCENERY, find_files
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.geometry.devices import constant, send

KEPT_PICTURES, KEPT_SIDES = 32, (128, 768)  # decoded ones in each process, and the range of their shorter sides
LONGEST = 2  # of a kept picture's sides, in shorter ones: the middle of a panorama will do
SMALLEST_CROP = 0.45  # of the largest that fits


class Backdrop(NamedTuple):
    pixels: Tensor  # (3, H, W), from 0 to 255
    bends: list[float]  # of each channel's tone curve


def toned(levels: Array, bends: Array) -> Array:
    """Levels from 0 to 255, as shares. A parabola serves as a gamma curve, in a tenth of the time."""
    shares = levels * (bends / 255**2)
    shares += (1 - bends) / 255
    shares *= levels
    return shares


class Backdrops:
    """The pictures under a folder, or the stock photos. They are listed at first use, and read one at a time."""

    def __init__(self, folder: str | None) -> None:
        self.given = folder

    @functools.cached_property
    def files(self) -> list[Path]:
        if files := find_files(STOCK_SCENERY if self.given is None else Path(self.given), PICTURE_SUFFIXES):
            return files
        raise FootageError(f"backgrounds={self.given!r} holds no pictures. Give a folder of JPEG or PNG files.")

    def draw(self, seed: int, size: tuple[int, ...], device: torch.device) -> Backdrop:
        choice, zoom, down, across, flip, gamma, *tints = scenery_numbers([seed])[0, 1:].tolist()
        side = min(max(2 ** math.ceil(math.log2(1.3 * max(size))), KEPT_SIDES[0]), KEPT_SIDES[1])
        file = self.files[(int(choice * 2**16) + (seed << 16)) % len(self.files)]
        picture = _read(file, file.stat().st_mtime_ns, side, device)
        scale = min(picture.shape[1] / size[0], picture.shape[2] / size[1]) * SMALLEST_CROP**zoom
        height, width = (max(1, int(scale * wanted)) for wanted in size)
        top, left = int(down * (picture.shape[1] - height + 1)), int(across * (picture.shape[2] - width + 1))
        crop = picture[None, :, top : top + height, left : left + width]
        pixels = as_tensor(resized(as_array(crop.flip(3) if flip < 0.5 else crop), size)[0])
        return Backdrop(pixels, [1.4 * gamma + 0.4 * tint - 0.9 for tint in tints])


@functools.partial(constant, most=KEPT_PICTURES)
def _read(file: Path, _changed: int, side: int, device: torch.device) -> Tensor:
    try:
        picture = read_picture(file, at_least=side)
    except FootageError as error:
        raise FootageError(f"The background {file} is unusable: {error}.") from None
    pixels = torch.from_numpy(to_rgb(picture)).permute(2, 0, 1)
    shorter = min(pixels.shape[1:])
    top, left = (max(0, length - LONGEST * shorter) // 2 for length in pixels.shape[1:])
    pixels = pixels[:, top : top + LONGEST * shorter, left : left + LONGEST * shorter]
    if shorter > side:
        pixels = F.interpolate(pixels[None], scale_factor=side / shorter, mode="bilinear", antialias=True)[0]
    return send(pixels.permute(1, 2, 0).contiguous(), device).permute(2, 0, 1)  # as OpenCV resizes quickest
