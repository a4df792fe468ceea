"""How images and masks follow a warp. A CPU visits only the windows; other devices take the batch at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from latent_augment.fast import opencv
from latent_augment.geometry import sampling
from latent_augment.geometry.devices import as_bits, put_rows, take_rows
from latent_augment.geometry.warp import Warp, follower

_Patch = tuple[int, int, int, int, list[int]]  # left, top, right and bottom of all that some slots read and write


@torch.compiler.disable
def warp_images(images: Tensor, warp: Warp) -> Tensor:
    """Resample (B, ..., H, W) images bilinearly. Without new scenery, pixels outside every window keep their values."""
    check_image_dtype(images)
    return _move_images(images if warp.scenery is None else warp.scenery(images), warp)


@follower(3, None)
def _move_images(images: Tensor, warp: Warp) -> Tensor:
    images = _resample(images, warp, nearest=False)
    if warp.overlay is None:
        return images
    rows = range(len(warp)) if warp.selected is None else warp.selected
    return put_rows(images, rows, warp.overlay(take_rows(images, rows), take_rows(warp.windows, rows)))


@follower(2, "masks")
def warp_masks(masks: Tensor, warp: Warp) -> Tensor:
    """Resample (B, ..., H, W) masks of any dtype by copying the nearest pixel, so that ids stay exact."""
    return _resample(masks, warp, nearest=True)


def check_image_dtype(images: Tensor) -> None:
    if images.dtype == torch.bool or images.is_complex():
        raise TypeError(f"An image needs an integer or floating-point dtype, not {images.dtype}. Is it a mask?")


def check_size(name: str, size: Sequence[int], expected: Sequence[int] | None) -> None:
    if expected and tuple(size) != expected:
        raise ValueError(
            f"The warp is for a picture of height and width {expected}, but {name} has {tuple(size)}, so it "
            "cannot follow. Give everything in the sample the same size first."
        )


def _resample(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    if pictures.ndim < 3 or pictures.shape[0] != len(warp):
        raise ValueError(f"This warp needs pictures of shape ({len(warp)}, ..., H, W), not {tuple(pictures.shape)}.")
    check_size("an image or mask", pictures.shape[-2:], warp.size)
    if not pictures.numel() or not warp.windows.numel() or warp.selected == ():
        return pictures
    warp = warp.to(pictures.device)
    if pictures.is_cpu and not (pictures.requires_grad and torch.is_grad_enabled()):
        return _resample_patches(pictures, warp, nearest=nearest)
    rows = warp.selected or range(len(warp))
    chosen = Warp(take_rows(warp.windows, rows), take_rows(warp.fields, rows))
    return put_rows(pictures, rows, sampling.resample(take_rows(pictures, rows), chosen, nearest=nearest))


def _resample_patches(pictures: Tensor, warp: Warp, *, nearest: bool) -> Tensor:
    source = pictures.detach() if pictures.requires_grad else pictures
    source = source if pictures.ndim > 3 else source[:, None]
    source = as_bits(source) if nearest else source
    output, fields = source.clone(), warp.fields.numpy(force=True)
    for row, windows in enumerate(warp.windows.numpy(force=True).astype(int).tolist()):
        for left, top, right, bottom, slots in _patches(windows, *pictures.shape[-2:]):
            area, size = (row, ..., slice(top, bottom), slice(left, right)), (bottom - top, right - left)
            shifted = [(windows[s][0] - left, windows[s][1] - top, windows[s][2]) for s in slots]
            if len(slots) == 1 and opencv.can_resample(source.dtype, *size, shifted[0][2], nearest=nearest):
                opencv.resample(source, output, area, shifted[0], fields[row, slots[0]], nearest=nearest)
            else:
                local = Warp(warp.windows.new_tensor([shifted]), warp.fields[None, row, slots])
                output[area] = sampling.resample(source[area][None], local, nearest=nearest)[0]
    output = output.view(pictures.dtype) if nearest else output
    return output if pictures.ndim > 3 else output[:, 0]


def _patches(windows: list[list[int]], height: int, width: int) -> list[_Patch]:
    """Disjoint patches that cover the windows in use."""
    patches: list[_Patch] = []
    for slot, (x, y, side) in enumerate(windows):
        if side > 0:
            (left, right), (top, bottom) = _mirrored_span(x, x + side, width), _mirrored_span(y, y + side, height)
            slots = [slot]
            while met := [p for p in patches if left < p[2] and p[0] < right and top < p[3] and p[1] < bottom]:
                patches.remove(other := met[0])
                left, top, slots = min(left, other[0]), min(top, other[1]), slots + other[4]
                right, bottom = max(right, other[2]), max(bottom, other[3])
            patches.append((left, top, right, bottom, sorted(slots)))
    return patches


def _mirrored_span(start: int, stop: int, size: int) -> tuple[int, int]:
    """The pixels that a window reads along one axis, counting those mirrored at the picture's edges."""
    return max(0, min(start, 2 * size - stop) - 1), min(size, max(stop, -start) + 1)
