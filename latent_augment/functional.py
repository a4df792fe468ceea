"""The augmentation without a host library: draw motions, get their warp, and apply it to whatever should follow.

    augmenter = Augmenter(p=1, steps=3)
    warp = augmenter.warp(images, augmenter.draw(len(images)))
    images, masks, points = warp_images(images, warp), warp_masks(masks, warp), warp_points(points, warp)

Everything is a tensor with the batch first. Boxes use pixel edges, and points pixel centres. Inputs are never
modified, and one that does not change may be returned itself.
"""

from collections.abc import Callable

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

Follow = Callable[[Tensor, Warp | Redraw], Tensor]


def warp_images(images: Tensor, warp: Warp | Redraw) -> Tensor:
    """Resample (B, ..., H, W) images bilinearly. Pixels outside every window keep their exact values."""
    return warp(images) if isinstance(warp, Redraw) else geometry.warp_images(images, warp)


def unmovable_label_error(augmenter: Augmenter) -> TypeError:
    return TypeError(
        f"The model {augmenter.weights!r} draws new pixels, so masks, boxes and keypoints cannot follow it. "
        "Leave them out of the sample, or use weights trained with the default recipe."
    )


def _for_labels(move: Callable[[Tensor, Warp], Tensor]) -> Follow:
    def follow(labels: Tensor, warp: Warp | Redraw) -> Tensor:
        if isinstance(warp, Redraw):
            raise unmovable_label_error(warp.augmenter)
        return move(labels, warp)

    follow.__name__ = follow.__qualname__ = move.__name__
    follow.__doc__ = move.__doc__
    return follow


warp_masks = _for_labels(geometry.warp_masks)
warp_points = _for_labels(geometry.warp_points)
warp_boxes = _for_labels(geometry.warp_boxes)
warp_rotated_boxes = _for_labels(geometry.warp_rotated_boxes)
warp_quadrilaterals = _for_labels(geometry.warp_quadrilaterals)
