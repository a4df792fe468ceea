"""The transform for torchvision's v1 and v2 pipelines."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from latent_augment import functional
from latent_augment.augment import checks
from latent_augment.augment.scenery import FURTHER_IMAGE
from latent_augment.geometry.pixels import check_size
from latent_augment.transforms import torchvision_boxes
from latent_augment.transforms.adapter import Adapter
from latent_augment.transforms.samples import advice, layouts
from latent_augment.transforms.samples.containers import Path, describe, leaves, replaced
from latent_augment.transforms.samples.photo import find_photo
from latent_augment.transforms.samples.strays import Frame, kind_of, refuse_strays

_LABELS = (tv_tensors.Mask, tv_tensors.BoundingBoxes, tv_tensors.KeyPoints)
_FOLLOWERS = (Image.Image, tv_tensors.Image, tv_tensors.Video, *_LABELS)

_WRAP = (
    "Wrap it in tv_tensors.Mask, Image, BoundingBoxes or KeyPoints, at the image's size, or give a DataLoader's "
    "batches to latent_augment.AugmentedLoader."
)


class LatentLinearAugment(Adapter, v2.Transform):
    """Moves the objects in an image as they move in video. The arguments are those of `functional.Augmenter`.

    Masks, boxes and keypoints follow. Each image of a batch gets its own coin and draw, and a `Video` gets one.
    """

    def _init_host(self) -> None:
        v2.Transform.__init__(self)

    @torch.compiler.disable
    def forward(self, *inputs: Any) -> Any:
        if not inputs:
            raise TypeError("LatentLinearAugment needs an image to augment.")
        sample = inputs if len(inputs) > 1 else inputs[0]
        items = dict(leaves(sample))
        key = find_photo(sample, items)
        photo = items.pop(key)
        frame = _frame(photo)
        followers = _followers(items, frame) if items else {}
        if self.scenery:
            _check_scenery(photo, followers)
        draw = self.augmenter.draw(math.prod(frame.batch))
        if draw.count(None) == len(draw):
            return sample
        pixels = _flatten(_pixels(photo), frame)
        seen = layouts.appearance(photo, pixels[0])[None] if isinstance(photo, Image.Image) else pixels
        labels = _labels(followers.values(), seen, frame) if self.augmenter.reads_labels else {}
        warp = self.augmenter.warp(seen, draw, **labels)
        if not warp.windows.numel() and warp.scenery is None:
            return sample
        discrete = isinstance(photo, Image.Image) and photo.mode in layouts.DISCRETE_MODES
        moved = _like((functional.warp_masks if discrete else functional.warp_images)(pixels, warp), photo)
        return replaced(sample, {key: moved} | {path: _follow(item, warp, frame) for path, item in followers.items()})


def _labels(followers: Collection[Any], images: Tensor, frame: Frame) -> dict[str, Any]:
    masks, points = (
        [
            _values(item, frame)[:, : 3 if isinstance(item, Image.Image) else None]
            for item in followers
            if isinstance(item, kind)
        ]
        for kind in (tv_tensors.Mask | Image.Image, tv_tensors.KeyPoints)
    )
    return {"boxes": torchvision_boxes.upright_boxes(followers, images), "masks": masks, "points": points}


def _check_scenery(photo: Any, followers: Mapping[Path, Any]) -> None:
    if isinstance(photo, Image.Image) and photo.mode not in layouts.DIRECT_MODES:
        raise TypeError(f'scenery cannot be drawn in a PIL image of mode {photo.mode}. Use image.convert("RGB") first.')
    for path, item in followers.items():
        if not isinstance(item, _LABELS) and not (isinstance(item, Image.Image) and layouts.is_like_a_mask(item)):
            raise ValueError(f"{describe(path)}: {FURTHER_IMAGE}")


def _follow(item: Any, warp: functional.Warp, frame: Frame) -> Any:
    if isinstance(item, tv_tensors.BoundingBoxes):
        return torchvision_boxes.move_boxes(item, warp)
    if isinstance(item, tv_tensors.KeyPoints):
        follow = functional.warp_points
    else:  # Nothing says whether a second PIL image is a mask, so it is never blended.
        follow = functional.warp_masks if isinstance(item, tv_tensors.Mask | Image.Image) else functional.warp_images
    return _like(follow(_values(item, frame), warp), item)


def _values(follower: Any, frame: Frame) -> Tensor:
    return _flatten(follower.as_subclass(Tensor) if isinstance(follower, Tensor) else _pixels(follower), frame)


def _pixels(picture: Any) -> Tensor:
    """(..., C, H, W)."""
    if isinstance(picture, Image.Image):
        return layouts.from_pil(picture)
    if isinstance(picture, np.ndarray):
        return layouts.channels_first(picture)
    values = picture.as_subclass(Tensor) if isinstance(picture, tv_tensors.TVTensor) else picture
    return values if values.ndim > 2 else values[None]


def _flatten(values: Tensor, frame: Frame) -> Tensor:
    return values.reshape(math.prod(frame.batch), *values.shape[len(frame.batch) :])


def _like(values: Tensor, item: Any) -> Any:
    if isinstance(item, Image.Image):
        return layouts.to_pil(values[0], item)
    if isinstance(item, np.ndarray):
        return layouts.channels_last(values, item)
    values = values.reshape(item.shape)
    return tv_tensors.wrap(values, like=item) if isinstance(item, tv_tensors.TVTensor) else values


def _frame(photo: Any) -> Frame:
    photo = layouts.channels_first(photo) if isinstance(photo, np.ndarray) else photo
    shape = (photo.height, photo.width) if isinstance(photo, Image.Image) else tuple(photo.shape)
    checks.check_image_shape((1, *shape))
    return Frame(shape[: -4 if isinstance(photo, tv_tensors.Video) else -3], shape[-2:])


def _followers(items: Mapping[Path, Any], frame: Frame) -> dict[Path, Any]:
    """The leaves that move with the photo. Whatever else seems to belong to it is refused."""
    followers = {
        path: item for path, item in items.items() if isinstance(item, _FOLLOWERS) and kind_of(path) != "static"
    }
    for path, item in followers.items():
        _check_follower(describe(path), item, frame)
    if len(followers) < len(items):
        keys = {key for path in items for key in path}
        recipe = advice.HUGGING_FACE if "objects" in keys else advice.COCO if {"bbox", "category_id"} <= keys else ""
        counts = [len(item) for item in followers.values() if isinstance(item, _LABELS)]
        others = {path: item for path, item in items.items() if path not in followers}
        refuse_strays(others, frame, f"{_WRAP} {recipe}", counts)
    return followers


def _check_follower(name: str, item: Any, frame: Frame) -> None:
    if isinstance(item, Image.Image):
        size, fits = item.size[::-1], math.prod(frame.batch) == 1
    elif isinstance(item, tv_tensors.BoundingBoxes):
        size, fits = item.canvas_size, math.prod(frame.batch) == 1
    else:
        size, own_axes = (item.canvas_size, 1) if isinstance(item, tv_tensors.KeyPoints) else (item.shape[-2:], 2)
        fits = item.shape[:-own_axes][: len(frame.batch)] == frame.batch
    check_size(name, size, frame.size)
    if not fits:
        raise ValueError(
            f"Each image of a batch of shape {frame.batch} moves in its own way, and nothing says which of them "
            f"{name} belongs to. Give masks and keypoints the batch's leading axes; for boxes, use "
            "latent_augment.AugmentedLoader. If the images are one clip, wrap them in tv_tensors.Video."
        )
