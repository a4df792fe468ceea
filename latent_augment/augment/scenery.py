"""Replacing what surrounds the objects. It happens before the warp, so labels are kept where they were given."""

from dataclasses import dataclass

import torch
from torch import Tensor

from latent_augment.augment.backdrops import Backdrops
from latent_augment.augment.labels import Labels
from latent_augment.fast.arrays import as_array, as_tensor, on_host
from latent_augment.geometry import mattes
from latent_augment.geometry.devices import copying, full_precision, put_rows, take_rows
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
        chosen, kept = take_rows(batch, self.rows), self.mattes.to(images.device)[:, :, None]
        colours = _colours(chosen)
        low, high = (extreme(colours.detach(), (1, 3, 4), keepdim=True) for extreme in (torch.amin, torch.amax))
        glance = (as_array(colours)[..., ::8, ::8] - as_array(low)) / as_array(high - low).clip(1e-20)
        is_grey = (abs(glance - glance[:, :, :1]) < _GREY).reshape(len(glance), -1).all(1)
        drawn = [self.backdrops.draw(seed, images.shape[-2:], images.device)[None, None] for seed in self.seeds]
        new = torch.cat(drawn) if len(drawn) > 1 else drawn[0]
        if not on_host(is_grey) or is_grey.any():
            new = new[:, :, 1:2].where(as_tensor(is_grey).view(-1, 1, 1, 1, 1), new)[:, :, : low.shape[2]]
        mixed = new.mul_(high - low).add_(low).lerp(colours, kept.float().div_(255))
        return put_rows(batch, self.rows, _recoloured(chosen, mixed, kept)).reshape(images.shape)


def _recoloured(pictures: Tensor, colours: Tensor, kept: Tensor) -> Tensor:
    """(N, T, C, H, W) pictures with other float32 colours, which are used up."""
    if pictures.dtype == torch.uint8:  # Plane by plane is quickest, and keeps their layout in memory.
        result, rounded = as_array(pictures.clone()), as_array(colours.add_(0.5))
        for channel in range(colours.shape[2]):
            result[:, :, channel] = rounded[:, :, channel]
        return as_tensor(result)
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


@torch.no_grad()
def make_mattes(model: Model | None, frames: Tensor, windows: Tensor, labels: Labels) -> Tensor:
    """(N, H, W) uint8 for (N, C, H, W) frames: the model's outlines in (N, K, 3) windows, and all that labels mark."""
    size, windows = tuple(frames.shape[2:]), windows.to(frames.device)
    with full_precision(frames.device):
        kept = [] if labels.masks is None else [mattes.feathered(labels.masks.any(1))]
        if model is not None:
            wide, logits = (part.to(frames.device) for part in model.outlines(frames, windows.to(model.device)))
            painted = mattes.paint(wide, logits + model.config.outline_bias, size)
            kept.append(mattes.snap_to_edges(_colours(frames), painted))
        matte = kept[0] if len(kept) == 1 else torch.maximum(*kept)
        if labels.boxes is not None:
            matte = matte.maximum(mattes.unexplained_boxes(labels.boxes, windows, matte))
        if labels.points is not None:
            matte = matte.maximum(mattes.discs(labels.points, size))
        nothing_found = (as_array(windows)[..., 2] == 0).all(1)
        if not on_host(nothing_found) or nothing_found.any():
            matte.masked_fill_(as_tensor(nothing_found)[:, None, None], 1)
        return matte.mul_(255).add_(0.5).short().byte()
