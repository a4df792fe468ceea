"""The augmentation without a host library: draw motions, get their warp, and apply it to whatever should follow.

Everything is a tensor with the batch first. Boxes use pixel edges, and points pixel centres. Inputs are never
modified, and one that does not change may be returned itself.
"""

from latent_augment.augment.augmenter import Augmenter
from latent_augment.augment.missing_objects import NoObjectWarning
from latent_augment.geometry.boxes import warp_boxes, warp_quadrilaterals, warp_rotated_boxes
from latent_augment.geometry.pixels import warp_images, warp_masks
from latent_augment.geometry.points import warp_points
from latent_augment.geometry.warp import Redraw, Warp

__all__ = ["Augmenter", "NoObjectWarning", "Redraw", "Warp", "warp_images", "warp_masks", "warp_points"]
__all__ += ["warp_boxes", "warp_quadrilaterals", "warp_rotated_boxes"]
