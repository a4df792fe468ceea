"""torchvision's six box formats, to and from corners."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as F
from torchvision.tv_tensors import BoundingBoxes, BoundingBoxFormat

from latent_augment import functional
from latent_augment.geometry.coordinates import updated


def upright_boxes(items: Iterable[Any], images: Tensor) -> Tensor | None:
    """(1, K, 4) xyxy boxes around all of a sample's boxes, or (1, T, K, 4) if they have a row for each frame."""
    found = [_corners(item) for item in items if isinstance(item, BoundingBoxes)]
    upright = [torch.cat(c.unflatten(1, (4, 2)).aminmax(dim=1), 1) if c.shape[1] == 8 else c for c in found]
    if images.ndim == 5 and {len(boxes) for boxes in upright} == {images.shape[1]}:
        return torch.stack(upright, 1)[None]
    return torch.cat(upright)[None] if upright else None


def move_boxes(boxes: BoundingBoxes, warp: functional.Warp) -> BoundingBoxes:
    """Move boxes and clamp them as they ask. Those that stay skip the round trip through corners."""
    if not len(boxes):
        return boxes
    corners, corner_format = _corners(boxes), _corner_format(boxes)
    if corner_format == BoundingBoxFormat.XYXY:
        moved = functional.warp_boxes(corners[None], warp)[0]
    else:
        moved = functional.warp_rotated_boxes(corners.unflatten(1, (4, 2))[None], warp)[0].flatten(1)
    changed = ((moved - corners).abs() > 0).any(1, keepdim=True)
    moved = F.clamp_bounding_boxes(moved, corner_format, boxes.canvas_size, boxes.clamping_mode)
    if corner_format == BoundingBoxFormat.XYXY and not boxes.is_floating_point():
        moved = moved.round()  # Here, so that a width's rounding error does not add to a corner's.
    moved = F.convert_bounding_box_format(moved, corner_format, boxes.format)
    return tv_tensors.wrap(updated(boxes.as_subclass(Tensor), moved, changed), like=boxes)


def _corner_format(boxes: BoundingBoxes) -> BoundingBoxFormat:
    rotated = tv_tensors.is_rotated_bounding_format(boxes.format)
    return BoundingBoxFormat.XYXYXYXY if rotated else BoundingBoxFormat.XYXY


def _corners(boxes: BoundingBoxes) -> Tensor:
    return F.convert_bounding_box_format(boxes.as_subclass(Tensor).float(), boxes.format, _corner_format(boxes))
