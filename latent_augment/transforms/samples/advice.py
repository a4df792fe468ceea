"""Code that an error hands the user for the commonest samples that cannot follow as they are. Tests run it."""

COCO = """For CocoDetection:

import numpy as np
import torch
from torchvision import datasets, tv_tensors

def augment(image, objects):  # leave out what your annotations lack
    size = image.size[::-1]
    boxes = torch.tensor([o["bbox"] for o in objects]).view(-1, 4)
    masks = np.array([dataset.coco.annToMask(o) for o in objects]).reshape(-1, *size)
    points = torch.tensor([o["keypoints"] for o in objects] or np.empty((0, 3))).float().unflatten(1, (-1, 3))
    target = {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYWH", canvas_size=size),
        "masks": tv_tensors.Mask(masks),
        "keypoints": tv_tensors.KeyPoints(points[..., :2], canvas_size=size),
        "visibility": points[..., 2],
        "labels": torch.tensor([o["category_id"] for o in objects]),
    }
    return transform(image, target)

dataset = datasets.CocoDetection(images, annotations, transforms=augment)
"""

HUGGING_FACE = """For Hugging Face datasets:

import torch
from torchvision import tv_tensors

def augment_row(row):
    if "objects" in row:
        boxes, size = torch.tensor(row["objects"]["bbox"]).view(-1, 4), row["image"].size[::-1]
        row["objects"]["bbox"] = tv_tensors.BoundingBoxes(boxes, format="XYWH", canvas_size=size)
    return transform(row)

def augment_batch(batch):
    rows = [augment_row(dict(zip(batch, values))) for values in zip(*batch.values())]
    return {key: [row[key] for row in rows] for key in batch}

dataset = dataset.with_transform(augment_batch)
"""
