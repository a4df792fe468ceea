"""Every adapter behind one call, for the contract suite, and the pictures that the tests share."""

import functools
from pathlib import Path
from typing import NamedTuple

import albumentations as A
import kornia.augmentation as K
import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import latent_augment
from latent_augment import functional
from latent_augment.transforms import albumentations, kornia, torchvision


@functools.cache
def _portrait():
    with Image.open(Path(latent_augment.__file__).parent / "assets/astronaut.jpg") as image:
        return np.array(image.convert("RGB").crop((115, 10, 339, 250)).resize((112, 120)))


def portrait():
    """(120, 112, 3) uint8, with a face in the middle."""
    return _portrait().copy()


def portrait_tensor():
    return torch.from_numpy(portrait()).permute(2, 0, 1).contiguous()


class Sample(NamedTuple):
    image: torch.Tensor  # (C, H, W)
    mask: torch.Tensor  # (H, W)
    boxes: torch.Tensor  # (N, 4) xyxy
    points: torch.Tensor  # (N, 2)


def sample(image=None):
    """The mask numbers every pixel, and so reveals the warp."""
    image = portrait_tensor() if image is None else image
    height, width = image.shape[-2:]
    size = torch.tensor([width, height])
    boxes = torch.tensor([[0.25, 0.25, 0.75, 0.75]]) * size.repeat(2)
    points = torch.tensor([[0.5, 0.5], [0.4, 0.4], [0.6, 0.65]]) * (size - 1)
    return Sample(image, torch.arange(height * width, dtype=torch.int32).view(height, width), boxes, points)


def through_core(s, seed=0, **settings):
    torch.manual_seed(seed)
    augmenter = functional.Augmenter(**settings)
    warp = augmenter.warp(s.image[None], augmenter.draw(), s.boxes[None])
    follow = functional.warp_images, functional.warp_masks, functional.warp_boxes, functional.warp_points
    return Sample(*(f(item[None], warp)[0] for f, item in zip(follow, s, strict=True)))


def through_loader(s, seed=0, **settings):
    torch.manual_seed(seed)
    roles = "image", "mask", "boxes", "keypoints"
    (batch,) = latent_augment.AugmentedLoader([[item[None] for item in s]], roles, **settings)
    return Sample(*(item[0] for item in batch))


def through_torchvision(s, seed=0, cls=torchvision.LatentLinearAugment, **settings):
    torch.manual_seed(seed)
    size = tuple(s.image.shape[-2:])
    boxes = tv_tensors.BoundingBoxes(s.boxes, format="XYXY", canvas_size=size, clamping_mode=None)
    wrapped = (
        tv_tensors.Image(s.image),
        tv_tensors.Mask(s.mask),
        boxes,
        tv_tensors.KeyPoints(s.points, canvas_size=size),
    )
    return Sample(*(item.as_subclass(torch.Tensor) for item in v2.Compose([cls(**settings)])(*wrapped)))


def compose(transforms, cls=A.Compose, **options):
    keypoints = A.KeypointParams("xy", remove_invisible=False)
    return cls(transforms, bbox_params=A.BboxParams("pascal_voc"), keypoint_params=keypoints, **options)


def through_albumentations(s, seed=0, cls=albumentations.LatentLinearAugment, **settings):
    image, mask, boxes, points = (item.numpy() for item in s._replace(image=s.image.permute(1, 2, 0)))
    out = compose([cls(**settings)], seed=seed)(image=image, mask=mask, bboxes=boxes, keypoints=points)
    image, mask, boxes, points = (torch.tensor(np.array(out[key])) for key in ("image", "mask", "bboxes", "keypoints"))
    return Sample(image.permute(2, 0, 1), mask, boxes.float().reshape(-1, 4), points.float().reshape(-1, 2))


def through_kornia(s, seed=0, **settings):
    torch.manual_seed(seed)
    keys = ["input", "mask", "bbox_xyxy_edge", "keypoints_edge"]
    pipeline = K.AugmentationSequential(kornia.LatentLinearAugment(**settings), data_keys=keys)
    image = s.image if s.image.is_floating_point() else s.image.float()  # kornia takes only floats.
    image, mask, boxes, points = pipeline(image[None], s.mask[None, None], s.boxes[None], s.points[None] + 0.5)
    image = image if s.image.is_floating_point() else image.round().to(s.image.dtype)
    return Sample(image[0], mask[0, 0], boxes[0], points[0] - 0.5)


HOSTS = {
    "core": through_core,
    "loader": through_loader,
    "torchvision": through_torchvision,
    "albumentations": through_albumentations,
    "kornia": through_kornia,
    "top-level-torchvision": functools.partial(through_torchvision, cls=latent_augment.LatentLinearAugment),
    "top-level-albumentations": functools.partial(through_albumentations, cls=latent_augment.LatentLinearAugment),
}
