"""Replacing what surrounds the objects. It happens before the warp, so labels are kept where they were given."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from latent_augment.augment.backdrops import Backdrop, Backdrops, toned
from latent_augment.augment.labels import Labels
from latent_augment.fast import opencv
from latent_augment.fast.arrays import Array, as_array, as_tensor, floats, integers, library, on_host
from latent_augment.geometry import mattes
from latent_augment.geometry.devices import CPU, copying, full_precision, put_rows, send, take_rows
from latent_augment.geometry.pixels import check_size
from latent_augment.model.base import Model

FURTHER_IMAGE = (
    "scenery cannot serve a sample with a further image, such as a depth map, which would not match the new scenery. "
    "Leave that image out, or set scenery=0. If it is a mask, pass it as one."
)
_GREY = 0.02  # A picture whose channels differ less, as shares of their ranges, gets grey scenery.


@dataclass(frozen=True, eq=False)
class Scenery:
    """New surroundings for some rows of a batch.

    Attributes:
        mattes: (rows, T, H, W) uint8: 255 where a pixel is kept, and 0 where it is replaced. T is 1 for pictures.
        channels: Those of the pictures that it was made for.
    """

    rows: tuple[int, ...]
    seeds: tuple[int, ...]
    mattes: Tensor
    channels: int
    backdrops: Backdrops

    def __call__(self, images: Tensor) -> Tensor:
        """(B, ..., H, W) images with their new scenery, in their own dtype and range of values."""
        check_size("an image", images.shape[-2:], tuple(self.mattes.shape[2:]))
        if (images.shape[-3] if images.ndim > 3 else 1) != self.channels:
            raise ValueError(FURTHER_IMAGE)
        batch = images.reshape(-1, self.mattes.shape[1], self.channels, *images.shape[-2:])
        chosen, kept = take_rows(batch, self.rows), self.mattes.to(images.device)
        drawn = [self.backdrops.draw(seed, images.shape[-2:], images.device) for seed in self.seeds]
        mix = _mix_bytes if opencv.can_blend(images) else _mix
        return put_rows(batch, self.rows, mix(chosen, drawn, kept)).reshape(images.shape)


def _palette(colours: Array) -> tuple[Array, Array, Array]:
    """Of (N, T, C, H, W) colours: each channel's (N, 1, C, 1, 1) least value and range, and whether each is grey."""
    xp = library(colours)
    low, high = (floats(most(most(colours, 3), (1, 3)))[:, None, :, None, None] for most in (xp.amin, xp.amax))
    glance = (colours[..., ::8, ::8] - low) / (high - low).clip(1e-20)
    return low, high - low, (abs(glance - glance[:, :, :1]) < _GREY).reshape(len(glance), -1).all(1)


def _mix(pictures: Tensor, drawn: list[Backdrop], kept: Tensor) -> Tensor:
    """(N, T, C, H, W) pictures before their backdrops, by (N, T, H, W) mattes."""
    colours, kept = _colours(pictures), kept[:, :, None]
    low, span, is_grey = (as_tensor(part) for part in _palette(as_array(colours)))
    bends = send(torch.tensor([own.bends for own in drawn], dtype=torch.float32, device=CPU), pictures.device)
    new = toned(torch.stack([own.pixels for own in drawn]).float(), bends[..., None, None])[:, None]
    if not is_grey.is_cpu or is_grey.any():
        new = new[:, :, 1:2].where(is_grey.view(-1, 1, 1, 1, 1), new)[:, :, : low.shape[2]]
    return _recoloured(pictures, new.mul_(span).add_(low).lerp(colours, kept.float().div_(255)), kept)


def _mix_bytes(pictures: Tensor, drawn: list[Backdrop], kept: Tensor) -> Tensor:
    """The same through a table of each channel's 256 levels."""
    result = as_array(pictures.clone())
    for clip, (pixels, bends), share, low, span, is_grey in zip(
        result, drawn, as_array(kept), *_palette(result[:, :, :3]), strict=True
    ):
        own = slice(1, 2) if is_grey else slice(3)
        tones = low[0, :, 0] + span[0, :, 0] * toned(np.arange(256), np.array(bends)[own, None])
        opencv.blend(clip[:, :3], as_array(pixels)[own], (tones + 0.5).astype(np.uint8), share)
    return as_tensor(result)


def _recoloured(pictures: Tensor, colours: Tensor, kept: Tensor) -> Tensor:
    """(N, T, C, H, W) pictures with other float32 colours, which are used up."""
    colours = (colours if pictures.is_floating_point() else colours.round_().long()).to(pictures.dtype)
    # Float32 may not hold the values that are kept.
    colours = copying(lambda old, new: old.where(kept == 255, new), pictures[:, :, :3], colours)
    if pictures.shape[2] <= 3:
        return colours
    return copying(lambda colour, alpha: torch.cat([colour, alpha], 2), colours, pictures[:, :, 3:])


def _colours(pictures: Tensor) -> Tensor:
    """Of (..., C, H, W) pictures, as finite float32 planes without the alpha channel."""
    colours = pictures[..., :3, :, :].to(torch.float32, memory_format=torch.contiguous_format)
    return colours.nan_to_num(0, 0, 0) if pictures.is_floating_point() else colours


def make_mattes(model: Model | None, frames: Tensor, windows: Tensor, labels: Labels) -> Tensor:
    """(N, H, W) uint8 for (N, C, H, W) frames: the model's outlines in (N, K, 3) windows, and all that labels mark."""
    size, windows = tuple(frames.shape[2:]), send(windows, frames.device)
    with full_precision(frames.device):
        kept = [] if labels.masks is None else [mattes.feathered(labels.masks.any(1))]
        if model is not None:
            outlines = model.outlines(frames, send(windows, model.device))
            wide, logits = (as_array(send(part, frames.device)) for part in outlines)
            painted = mattes.paint(wide, logits + model.config.outline_bias, size)
            colours = as_array(frames)[:, :3] if frames.dtype == torch.uint8 else as_array(_colours(frames))
            kept.append(as_tensor(mattes.snap_to_edges(colours, painted)))
        matte = kept[0] if len(kept) == 1 else torch.maximum(*kept)
        if labels.boxes is not None:
            matte = matte.maximum(mattes.unexplained_boxes(labels.boxes, windows, matte))
        if labels.points is not None:
            matte = matte.maximum(mattes.discs(labels.points, size))
    nothing_found = (as_array(windows)[..., 2] == 0).all(1)
    if not on_host(nothing_found) or nothing_found.any():
        matte.masked_fill_(as_tensor(nothing_found)[:, None, None], 1)
    levels = as_array(matte)
    levels *= 255
    levels += 0.5
    return as_tensor(integers(levels, "uint8"))
