"""The augmentation without a host library: draw motions, get their warp, and apply it to whatever should follow.

    augmenter = Augmenter(p=1, steps=3)
    warp = augmenter.warp(images, augmenter.draw(len(images)))
    images, masks, points = warp_images(images, warp), warp_masks(masks, warp), warp_points(points, warp)

Everything is a tensor with the batch first. Boxes use pixel edges, and points pixel centres. Inputs are never
modified, and one that does not change may be returned itself.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from latent_augment import warp as geometry
from latent_augment.transforms.augmenter import Augmenter, Redraw
from latent_augment.transforms.census import NoObjectWarning
from latent_augment.warp import Warp

__all__ = [
    "Augmenter",
    "NoObjectWarning",
    "Redraw",
    "Warp",
    "warp_boxes",
    "warp_images",
    "warp_masks",
    "warp_points",
    "warp_quadrilaterals",
    "warp_rotated_boxes",
]

Follow = Callable[..., Tensor]


def unmovable_label_error(augmenter: Augmenter) -> TypeError:
    return TypeError(
        f"The model {augmenter.weights!r} draws new pixels, so masks, boxes and keypoints cannot follow it. "
        "Leave them out of the sample, or use weights trained with the default recipe."
    )


def _for_any_warp(move: Follow, own_axes: int) -> Follow:
    """Let `move`, whose single items have `own_axes` axes, take the warps of clips and refuse a redraw."""

    @functools.wraps(move)
    def follow(values: Tensor, warp: Warp | Redraw, **options: float) -> Tensor:
        if isinstance(warp, Redraw):
            if move is geometry.warp_images:
                return warp(values)
            raise unmovable_label_error(warp.augmenter)
        if warp.windows.ndim == 4 and values.shape[:-own_axes][:2] == warp.windows.shape[:2]:
            return move(values.flatten(0, 1), warp.by_frame(), **options).reshape(values.shape)
        return move(values, warp.for_whole_clips(), **options)

    return torch.compiler.disable(follow)


warp_images = _for_any_warp(geometry.warp_images, 3)
warp_masks = _for_any_warp(geometry.warp_masks, 2)
warp_points = _for_any_warp(geometry.warp_points, 1)
warp_boxes = _for_any_warp(geometry.warp_boxes, 1)
warp_rotated_boxes = _for_any_warp(geometry.warp_rotated_boxes, 2)
warp_quadrilaterals = _for_any_warp(geometry.warp_quadrilaterals, 2)
