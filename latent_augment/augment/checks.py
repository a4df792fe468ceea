"""What the transform accepts, and errors that name the cause and the fix."""

import os
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from latent_augment.config import MAX_STEPS
from latent_augment.geometry.pixels import check_image_dtype

MAX_SIDE = 2**16  # float32 still places a pixel to 1/100 of its width.
MAX_PIXELS = 2**28
REGIONS = ("auto", "full", "boxes", "mask")


def checked_chance(name: str, chance: Any) -> float:
    if not isinstance(chance, Real):
        raise TypeError(f"{name} must be a number from 0 to 1, not {chance!r}.")
    if not 0 <= float(chance) <= 1:
        raise ValueError(f"{name} is a probability, so it must be from 0 to 1, not {chance!r}.")
    return float(chance)


def checked_backgrounds(backgrounds: Any) -> str | None:
    if backgrounds is None:
        return None
    if not isinstance(backgrounds, str | os.PathLike):
        raise TypeError(f"backgrounds must be None or the path of a folder of pictures, not {backgrounds!r}.")
    if not os.path.exists(folder := os.path.expanduser(backgrounds)):
        raise ValueError(f"backgrounds={folder!r} does not exist. Give a folder of pictures, or None for stock photos.")
    return folder


def checked_steps(steps: Any) -> float | tuple[float, float] | None:
    if steps is None:
        return None
    ends = [steps, steps] if isinstance(steps, Real) else list(steps) if isinstance(steps, Iterable) else []
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends):
        raise TypeError(f"steps must be a number or a (low, high) pair of numbers, not {steps!r}.")
    low, high = map(float, ends)
    if not (0 <= low <= MAX_STEPS and 0 <= high <= MAX_STEPS):
        hint = " To move the other way, choose the opposite motion with motions=[...]." if min(low, high) < 0 else ""
        raise ValueError(f"steps must be from 0 to {MAX_STEPS:g}, not {steps!r}.{hint}")
    if low > high:
        raise ValueError(f"steps must be (low, high), not {steps!r}. Swap the two.")
    return low if isinstance(steps, Real) else (low, high)


def checked_weights(weights: Any) -> str:
    if not isinstance(weights, str | os.PathLike):
        raise TypeError(f'weights must be a shipped name, a path or "hf://owner/repo/file", not {weights!r}.')
    return os.fspath(weights)


def checked_motions(motions: Any) -> str | tuple[str, ...] | None:
    if motions is None or (isinstance(motions, str) and motions == "all"):
        return motions
    names = (motions,) if isinstance(motions, str) else tuple(motions) if isinstance(motions, Iterable) else ()
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f'motions must be None, "all" or a list of one or more names, not {motions!r}.')
    return tuple(sorted(names)) if isinstance(motions, set | frozenset) else names  # A set's order varies by process.


def checked_region(region: Any) -> str:
    if region not in REGIONS:
        raise ValueError(f"region must be one of {', '.join(map(repr, REGIONS))}, not {region!r}.")
    return region


def checked_device(device: Any) -> str | None:
    try:
        return None if device is None else str(torch.device(f"cuda:{device}" if isinstance(device, int) else device))
    except (RuntimeError, TypeError) as error:
        raise ValueError(f'device must be None or a torch device such as "cuda", not {device!r}.') from error


def check_image_shape(shape: Sequence[int]) -> None:
    """Refuse a (..., C, H, W) shape that is no picture, or too large a one."""
    channels, height, width = shape[-3:]
    if channels not in (1, 3, 4):
        raise ValueError(
            f"An image needs 1 (grey), 3 (colour) or 4 (with alpha) channels, but this one has {channels} channels of "
            f"{height} x {width} pixels. Tensors are (..., C, H, W) and arrays are (H, W, C): check the axes' order."
        )
    if not 0 < height * width <= MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"An image may have 1 to {MAX_PIXELS:,} pixels, with at most {MAX_SIDE:,} on a side, but this one is "
            f"{height} x {width}. Resize or crop it first."
        )


def check_images(images: Any) -> None:
    if not isinstance(images, Tensor):
        raise TypeError(f"images must be a (B, C, H, W) tensor, not {type(images).__name__}.")
    if images.ndim not in (4, 5):
        raise ValueError(
            f"images must be (B, C, H, W), or (B, T, C, H, W) for clips, not {tuple(images.shape)}. "
            "For one image, pass image[None]."
        )
    check_image_dtype(images)
    check_image_shape(images.shape)


def check_batch(images: Tensor, draw: Sequence[Any], region: str, boxes: Sequence[Tensor], masks: Sequence) -> None:
    check_images(images)
    if len(draw) != images.shape[0]:
        raise ValueError(f"The draw is for {len(draw)} images, not {len(images)}. Use draw(len(images)).")
    if needed := {"boxes": not boxes and "boxes", "mask": not masks and "a mask"}.get(region):
        raise ValueError(f'region="{region}" needs {needed} in the sample. Add that, or use region="auto" or "full".')
    for own in boxes:
        if own.shape[:-2] not in (images.shape[:1], images.shape[:-3]) or own.shape[-1] != 4:
            raise ValueError(f"boxes must have the shape ({len(images)}, K, 4), not {tuple(own.shape)}.")
