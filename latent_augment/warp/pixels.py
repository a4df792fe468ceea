"""How images and masks follow a warp. A CPU visits only the windows; other devices take the batch at once."""

from typing import NamedTuple

import torch
from torch import Tensor

from latent_augment.warp import opencv, sampling
from latent_augment.warp.field import Warp
from latent_augment.warp.rows import put_rows, take_rows


def warp_images(images: Tensor, warp: Warp) -> Tensor:
    """Resample (B, ..., H, W) images bilinearly. Pixels outside every window keep their exact values."""
    if images.dtype == torch.bool or images.is_complex():
        raise TypeError(f"An image needs an integer or floating-point dtype, not {images.dtype}. Is it a mask?")
    return _resample(images, warp, nearest=False)


def warp_masks(masks: Tensor, warp: Warp) -> Tensor:
    """Resample (B, ..., H, W) masks of any dtype by copying the nearest pixel, so that ids stay exact."""
    return _resample(masks, warp, nearest=True)


def _resample(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    if pictures.ndim < 3 or len(pictures) != len(warp):
        raise ValueError(f"This warp needs pictures of shape ({len(warp)}, ..., H, W), not {tuple(pictures.shape)}.")
    if warp.size not in (None, pictures.shape[-2:]):
        raise ValueError(
            f"The warp is for a picture of height and width {warp.size}, so an image or mask of "
            f"{tuple(pictures.shape[-2:])} cannot follow. Give everything in the sample the same size first."
        )
    if not pictures.numel() or not warp.windows.numel():
        return pictures
    warp = warp.to(pictures.device)
    if pictures.is_cpu and not (pictures.requires_grad and torch.is_grad_enabled()):
        return _resample_patches(pictures, warp, nearest=nearest)
    rows = range(len(warp)) if warp.selected is None else warp.selected
    if not rows:
        return pictures
    chosen = Warp(take_rows(warp.windows, rows), take_rows(warp.fields, rows))
    return put_rows(pictures, rows, sampling.resample(take_rows(pictures, rows), chosen, nearest=nearest))


class _Patch(NamedTuple):
    """A rectangle of a picture that holds all that its slots read and write."""

    left: int
    top: int
    right: int
    bottom: int
    slots: list[int]

    def overlaps(self, other: "_Patch") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


def _resample_patches(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    source = pictures.detach() if pictures.requires_grad else pictures
    source = source if pictures.ndim > 3 else source[:, None]
    output = None
    fields = warp.fields.numpy(force=True)
    for row, windows in enumerate(warp.windows.numpy(force=True).astype(int).tolist()):
        for patch in _patches(windows, *pictures.shape[-2:]):
            output = source.clone() if output is None else output
            area = (row, ..., slice(patch.top, patch.bottom), slice(patch.left, patch.right))
            size = patch.bottom - patch.top, patch.right - patch.left
            shifted = [(windows[s][0] - patch.left, windows[s][1] - patch.top, windows[s][2]) for s in patch.slots]
            if len(shifted) == 1 and opencv.can_resample(source.dtype, *size, shifted[0][2], nearest=nearest):
                opencv.resample(source, output, area, shifted[0], fields[row, patch.slots[0]], nearest=nearest)
            else:
                local = Warp(warp.windows.new_tensor([shifted]), warp.fields[None, row, patch.slots])
                output[area] = sampling.resample(source[area][None], local, nearest=nearest)[0]
    if output is None:
        return pictures
    return output if pictures.ndim > 3 else output[:, 0]


def _patches(windows: list[list[int]], height: int, width: int) -> list[_Patch]:
    """Disjoint patches that cover the windows in use."""
    patches: list[_Patch] = []
    for slot, (x, y, side) in enumerate(windows):
        if side <= 0:
            continue
        (left, right), (top, bottom) = _mirrored_span(x, x + side, width), _mirrored_span(y, y + side, height)
        patch = _Patch(left, top, right, bottom, [slot])
        while other := next(filter(patch.overlaps, patches), None):
            patches.remove(other)
            patch = _Patch(
                min(patch.left, other.left),
                min(patch.top, other.top),
                max(patch.right, other.right),
                max(patch.bottom, other.bottom),
                sorted(patch.slots + other.slots),
            )
        patches.append(patch)
    return patches


def _mirrored_span(start: int, stop: int, size: int) -> tuple[int, int]:
    """The pixels that a window reads along one axis, counting those mirrored at the picture's edges."""
    return max(0, min(start, 2 * size - stop) - 1), min(size, max(stop, -start) + 1)
