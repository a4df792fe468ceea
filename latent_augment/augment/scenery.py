"""Replacing what surrounds the objects. It happens before the warp, so labels are kept where they were given."""

from dataclasses import dataclass

import torch
from torch import Tensor

from latent_augment.augment.backdrops import Backdrops
from latent_augment.augment.labels import Labels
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
        colours, low, span = in_own_range(chosen.detach())
        new = torch.stack([self.backdrops.draw(seed, images.shape[-2:], images.device) for seed in self.seeds])[:, None]
        glance = colours[..., ::8, ::8]
        is_grey = (glance - glance[:, :, :1]).abs().amax((1, 2, 3, 4), keepdim=True) < _GREY
        new = torch.addcmul(low, new.lerp(new[:, :, 1:2], is_grey.float())[:, :, : low.shape[2]], span)
        mixed = new.lerp(chosen[:, :, :3].float().nan_to_num(0, 0, 0), kept / 255)
        mixed = (mixed if images.is_floating_point() else mixed.round_().long()).to(images.dtype)
        if images.dtype != torch.uint8:  # whose values float32 may not hold
            mixed = copying(lambda old, new: old.where(kept == 255, new), chosen[:, :, :3], mixed)
        if self.channels > 3:
            mixed = copying(lambda colour, alpha: torch.cat([colour, alpha], 2), mixed, chosen[:, :, 3:])
        return put_rows(batch, self.rows, mixed).reshape(images.shape)


def in_own_range(clips: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The colours of (B, T, C, H, W) clips from 0 to 1, with each channel's low and span, which restore them."""
    colours = clips[:, :, :3].to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    colours = colours.nan_to_num_(0, 0, 0) if clips.is_floating_point() else colours
    low = colours.amin((1, 3, 4), keepdim=True)
    span = colours.sub_(low).amax((1, 3, 4), keepdim=True)
    return colours.div_(span.clamp(min=1e-20)), low, span


@torch.no_grad()
def make_mattes(model: Model | None, frames: Tensor, windows: Tensor, labels: Labels) -> Tensor:
    """(N, H, W) uint8 for (N, C, H, W) frames: the model's outlines in (N, K, 3) windows, and all that labels mark."""
    size, windows = tuple(frames.shape[2:]), windows.to(frames.device)
    with full_precision(frames.device):
        kept = [] if labels.masks is None else [mattes.feathered(labels.masks.any(1))]
        if model is not None:
            wide, logits = (part.to(frames.device) for part in model.outlines(frames, windows.to(model.device)))
            kept.append(
                mattes.snap_to_edges(
                    in_own_range(frames[:, None])[0][:, 0], mattes.paint(wide, logits + model.config.outline_bias, size)
                )
            )
        matte = kept[0] if len(kept) == 1 else torch.maximum(*kept)
        if labels.boxes is not None:
            matte = matte.maximum(mattes.unexplained_boxes(labels.boxes, windows, matte))
        if labels.points is not None:
            matte = matte.maximum(mattes.discs(labels.points, size))
        nothing_found = (windows[..., 2] == 0).all(1)[:, None, None]
        return matte.masked_fill_(nothing_found, 1).mul_(255).add_(0.5).short().byte()
