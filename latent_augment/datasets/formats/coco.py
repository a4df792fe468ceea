"""COCO JSON, with any number of categories: boxes, keypoints, polygons and run lengths."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as run_lengths

from latent_augment.datasets.formats.names import Pictures
from latent_augment.datasets.marks import Entry, LabelSet, Marks, Size, tagged
from latent_augment.errors import FootageError
from latent_augment.footage.labels.coco import MALFORMED, read_region
from latent_augment.footage.labels.label import check_proportions, read_text
from latent_augment.footage.tracking.outlines import pack

TIGHT = 2.0  # pixels: a box that lies this close to its outline stays on it


@dataclass
class _Picture(Entry):
    image: dict[str, Any]
    annotations: list[dict[str, Any]]
    place: str

    def marks(self, size: Size) -> Marks:
        zoom, marks = self._zoom(size), Marks()
        boxes, points = [], [marks.points]
        for annotation in self.annotations:
            x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
            boxes.append([x, y, x + width, y + height])
            points.append(np.where((own := _keypoints(annotation))[:, 2:] > 0, (own[:, :2] + 0.5) * zoom - 0.5, np.nan))
            if isinstance(region := read_region(annotation.get("segmentation")), dict):
                marks.masks.append(_resized(run_lengths.decode(region), size))
            else:
                marks.polygons += [polygon * zoom for polygon in region or ()]
        marks.boxes, marks.points = np.reshape(boxes, (-1, 4)) * np.tile(zoom, 2), np.concatenate(points)
        marks.poses = [len(own) for own in points if len(own)]
        return marks

    def variant(self, moved: Marks, size: Size, tag: str) -> tuple[dict, list[dict]]:
        """In pixels of the picture that is written, whatever size the labels were drawn at."""
        points, polygons, masks = iter(moved.points), iter(moved.polygons), iter(moved.masks)
        annotations, zoom = [], np.tile(self._zoom(size), 2)
        for old, box in zip(self.annotations, moved.boxes, strict=True):
            new, region, area = dict(old), read_region(old.get("segmentation")), float((box[2:] - box[:2]).prod())
            if len(keypoints := _keypoints(old)):
                at = np.array([*itertools.islice(points, len(keypoints))])
                rows = [
                    [*np.round(to, 2).tolist(), int(v)] if np.isfinite(to).all() else [0, 0, 0] if v else [x, y, 0]
                    for to, (x, y, v) in zip(at, keypoints.tolist(), strict=True)
                ]
                new["keypoints"] = [number for row in rows for number in row]
                new |= {"num_keypoints": sum(v > 0 for *_, v in rows)} if "num_keypoints" in old else {}
            if region is not None:
                if isinstance(region, dict):
                    after = pack(next(masks))
                    new["segmentation"] = after | {"counts": after["counts"].decode()}
                else:
                    after = [polygon.round(2) for polygon in itertools.islice(polygons, len(region))]
                    new["segmentation"] = [polygon.ravel().tolist() for polygon in after]
                given = np.array(old.get("bbox") or (0, 0, 0, 0), float)
                was_tight = np.abs(_extent(region) - np.r_[given[:2], given[:2] + given[2:]]).max() * zoom[0] <= TIGHT
                box, area = _extent(after) if was_tight else box, _area(after, size)
            if old.get("bbox"):
                new["bbox"] = np.r_[box[:2], box[2:] - box[:2]].round(2).tolist()
            annotations.append(new | {"area": round(area, 2)} if old.get("bbox") or region else new)
        image = self.image | {"file_name": tagged(self.image["file_name"], tag), "width": size[0], "height": size[1]}
        return image, annotations

    def _zoom(self, size: Size) -> np.ndarray:
        canvas = float(self.image.get("width") or size[0]), float(self.image.get("height") or size[1])
        check_proportions(canvas, size, self.place, self.image["file_name"])
        return np.divide(size, canvas)


def _keypoints(annotation: dict[str, Any]) -> np.ndarray:
    return np.array(annotation.get("keypoints") or [], float).reshape(-1, 3)


def _resized(mask: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _extent(region: Any) -> np.ndarray:
    if isinstance(region, dict):
        box = run_lengths.toBbox(region)
        return np.r_[box[:2], box[:2] + box[2:]]
    return np.r_[(corners := np.concatenate(region)).min(0), corners.max(0)]


def _area(region: Any, size: Size) -> float:
    if not isinstance(region, dict):
        region = run_lengths.merge(run_lengths.frPyObjects([part.ravel().tolist() for part in region], *size[::-1]))
    return float(run_lengths.area(region))


@dataclass
class _Coco(LabelSet):
    rest: dict[str, Any] = field(default_factory=dict)

    def write_shared(self, variants: Sequence[tuple[dict, list[dict]]]) -> Iterator[tuple[Path, bytes]]:
        images = [image | {"id": n} for n, (image, _) in enumerate(variants, 1)]
        owned = [one | {"image_id": n} for n, (_, annotations) in enumerate(variants, 1) for one in annotations]
        annotations = [annotation | {"id": n} for n, annotation in enumerate(owned, 1)]
        yield self.root, json.dumps(self.rest | {"images": images, "annotations": annotations}).encode()


def open_coco(path: Path, pictures: Pictures) -> LabelSet:
    text, place = read_text(path), str(path)
    try:
        coco, by_image = json.loads(text), defaultdict(list)
        labels = _Coco(path, shared=[path], rest=coco)
        for annotation in coco["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        for image in coco["images"]:
            place = f"{path}, image {image['id']}"
            entry = _Picture(image, by_image.pop(image["id"], []), place)
            _check(entry.annotations)
            if (picture := pictures.find(image["file_name"], place)) is None:
                labels.unmatched.append(image["file_name"])
            elif labels.entries.setdefault(picture, entry) is not entry:
                raise FootageError(f"{place}: {image['file_name']} is listed twice. Merge its entries.")
    except FootageError:
        raise
    except MALFORMED as error:
        needs = "lists of images and annotations, with four numbers in each bbox and three for each keypoint"
        raise FootageError(f"{place} is not COCO JSON ({error!r}). It needs {needs}.") from None
    labels.unmatched += [f"the image with id {key}" for key in by_image]
    return labels


def _check(annotations: list[dict[str, Any]]) -> None:
    for annotation in annotations:
        np.reshape([float(number) for number in annotation.get("bbox") or (0, 0, 0, 0)], 4)
        _keypoints(annotation)
        read_region(annotation.get("segmentation"))
