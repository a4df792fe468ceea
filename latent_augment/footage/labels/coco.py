"""COCO JSON: boxes, or else polygons, run lengths or keypoints."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask

from latent_augment.errors import FootageError
from latent_augment.footage.labels.label import (
    POINT_MARGIN,
    Box,
    Label,
    box_around,
    checked_box,
    checked_frame,
    read_text,
)

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def read_coco(path: Path) -> Iterator[Label]:
    text = read_text(path)
    try:
        coco = json.loads(text)
        images, annotations = {image["id"]: image for image in coco["images"]}, coco["annotations"]
        crowds = [str(annotation.get("iscrowd")).lower() in ("1", "true") for annotation in annotations]
    except MALFORMED as error:
        raise FootageError(f"{path} is not COCO JSON ({error!r}). It needs lists of images and annotations.") from None
    # CVAT marks every mask as a crowd, and knows none of COCO's own. Its annotations have attributes.
    singles = [a for a, crowd in zip(annotations, crowds, strict=True) if not crowd or "attributes" in a or all(crowds)]
    if len(categories := {str(annotation.get("category_id")) for annotation in singles}) > 1:
        raise FootageError(f"{path} has labels of {len(categories)} categories. Keep only the one to learn.")
    for n, annotation in enumerate(singles):
        place = f"{path}, annotation {annotation.get('id', n)}"
        try:
            image = images[annotation["image_id"]]
            canvas = float(image.get("width") or 0), float(image.get("height") or 0)
            frame, name = checked_frame(image.get("frame_id"), place), image["file_name"].replace("\\", "/")
            beside = [folder / name for folder in (path.parent, path.parent / "images", path.parents[1] / "images")]
            picture = next(filter(Path.is_file, beside), None)
            region = read_region(annotation.get("segmentation"))
            box = _box(annotation, region, place)
            yield Label(name, frame, box, place, canvas if all(canvas) else None, picture, region)
        except FootageError:
            raise
        except MALFORMED as error:
            needs = "an image with a file_name, and four numbers as bbox, a segmentation or keypoints"
            raise FootageError(f"{place} cannot be read ({error!r}). It needs {needs}.") from None


def read_region(shape: Any) -> Any:
    """A segmentation as `Label.region` has it."""
    if isinstance(shape, dict):
        return shape if isinstance(shape["counts"], str) else mask.frPyObjects(shape, *shape["size"])
    return [np.array(polygon, float).reshape(-1, 2) for polygon in shape or () if len(polygon) >= 6] or None


def _box(annotation: dict[str, Any], region: Any, place: str) -> Box:
    if any(box := annotation.get("bbox") or ()):
        return checked_box([float(number) for number in box], place)
    if isinstance(region, dict):
        return checked_box(mask.toBbox(region).tolist(), place)
    if region:
        return box_around(np.concatenate(region))
    points = np.array(annotation.get("keypoints") or [], float).reshape(-1, 3)
    return box_around(points[points[:, 2] > 0, :2], POINT_MARGIN)
