"""A displacement field, and how images, masks, points and boxes follow it.

The pixel convention: x runs right and y down. Windows and boxes use pixel edges, so a picture spans (0, 0) to
(W, H). Points use pixel centres, so pixel ``[i, j]`` is the point (j, i), which is (j + 0.5, i + 0.5) in edges.
"""

from latent_augment.warp.boxes import warp_boxes, warp_quadrilaterals, warp_rotated_boxes
from latent_augment.warp.field import Warp
from latent_augment.warp.pixels import warp_images, warp_masks
from latent_augment.warp.points import warp_points

__all__ = [
    "Warp",
    "warp_boxes",
    "warp_images",
    "warp_masks",
    "warp_points",
    "warp_quadrilaterals",
    "warp_rotated_boxes",
]
