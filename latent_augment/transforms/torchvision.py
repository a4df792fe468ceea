"""The transform for torchvision's v1 and v2 pipelines."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from latent_augment import functional
from latent_augment.transforms import checks, layouts, torchvision_boxes
from latent_augment.transforms.adapter import Adapter

Picture = Tensor | Image.Image
LABEL_KEYS = frozenset({"bbox", "bboxes", "boxes", "keypoints", "landmarks"})


class _Frame(NamedTuple):
    """The shape of a sample, from its main image."""

    batch: tuple[int, ...]  # the leading axes, whose entries each get their own draw
    size: tuple[int, ...]  # height and width

    def flatten(self, values: Tensor) -> Tensor:
        return values.reshape(math.prod(self.batch), *values.shape[len(self.batch) :])


class LatentLinearAugment(Adapter, v2.Transform):
    """Moves the objects in an image as they move in video. The arguments are those of `functional.Augmenter`.

    Masks, boxes and keypoints follow. Each image of a batch gets its own coin and draw, and a `Video` gets one.
    """

    def _init_host(self) -> None:
        v2.Transform.__init__(self)

    def forward(self, *inputs: Any) -> Any:
        if not inputs:
            raise TypeError("LatentLinearAugment needs an image to augment.")
        image = inputs[0]
        if isinstance(image, np.ndarray):  # v2 would pass it by.
            output = self.forward(tv_tensors.Image(layouts.channels_first(image)), *inputs[1:])
            moved = layouts.channels_last(output[0] if inputs[1:] else output, image)
            return (moved, *output[1:]) if inputs[1:] else moved
        if isinstance(image, Picture) and all(isinstance(other, int | float | str) for other in inputs[1:]):
            output = self.transform(image, self.make_params([image]))  # Nothing to flatten or to leave behind.
            return (output, *inputs[1:]) if inputs[1:] else output
        _refuse_unwrapped_labels(inputs)
        return super().forward(*inputs)

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        image = _main_image(flat_inputs)
        frame = _frame(image)
        for item in flat_inputs:
            if item is not image and isinstance(item, Picture | np.ndarray):
                _check_companion(item, frame)

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        image = _main_image(flat_inputs)
        frame = _frame(image)
        draw = self.augmenter.draw(math.prod(frame.batch))
        if draw.count(None) == len(draw):
            return {}
        if isinstance(image, Image.Image):
            pixels = layouts.from_pil(image)
            seen = layouts.appearance(image, pixels)
        else:
            seen = pixels = _plain(image) if image.ndim > 2 else _plain(image)[None]
        boxes = torchvision_boxes.upright_boxes(flat_inputs) if self.region == "boxes" else None
        warp = self.augmenter.warp(frame.flatten(seen), draw, boxes)
        if isinstance(warp, functional.Warp) and not warp.windows.numel():
            return {}
        return {"warp": warp, "frame": frame, "image": image, "pixels": pixels}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if not params:
            return inpt
        warp, frame, is_main = params["warp"], params["frame"], inpt is params["image"]
        if isinstance(inpt, Image.Image):
            # Nothing says whether a second PIL image is a mask, so it is never blended.
            blend = is_main and inpt.mode not in layouts.DISCRETE_MODES
            follow = functional.warp_images if blend else functional.warp_masks
            return layouts.to_pil(
                follow((params["pixels"] if is_main else layouts.from_pil(inpt))[None], warp)[0], inpt
            )
        if isinstance(inpt, tv_tensors.BoundingBoxes):
            return torchvision_boxes.move_boxes(inpt, warp)
        if isinstance(inpt, tv_tensors.Mask):
            follow = functional.warp_masks
        elif isinstance(inpt, tv_tensors.KeyPoints):
            follow = functional.warp_points
        elif is_main or isinstance(inpt, tv_tensors.Image | tv_tensors.Video):
            follow = functional.warp_images
        else:
            return inpt
        values = params["pixels"] if is_main else _plain(inpt)
        moved = follow(frame.flatten(values), warp).reshape(inpt.shape)
        return tv_tensors.wrap(moved, like=inpt) if isinstance(inpt, tv_tensors.TVTensor) else moved


def _plain(values: Tensor) -> Tensor:
    return values if type(values) is Tensor else values.as_subclass(Tensor)


def _main_image(items: list[Any]) -> Picture:
    """The image that the nets look at: by torchvision's rules, and of several PIL images the least like a mask."""
    for item in items:
        if isinstance(item, tv_tensors.Image | tv_tensors.Video):
            return item
    if pil := [item for item in items if isinstance(item, Image.Image)]:
        return pil[0] if len(pil) == 1 else max(pil, key=_like_a_photo)
    for item in items:
        if isinstance(item, Tensor) and not isinstance(item, tv_tensors.TVTensor):
            return item
    raise TypeError(
        f"The sample holds no image, only: {', '.join(sorted({type(item).__name__ for item in items})) or 'nothing'}. "
        "Pass a PIL image, a tensor, a tv_tensors.Image or Video, or a NumPy array as the first argument."
    )


def _like_a_photo(image: Image.Image) -> tuple[bool, bool]:
    """A sort key. A colour-coded mask has few colours, and a grey image cannot be told from a mask of ids."""
    return image.mode in ("RGB", "RGBA") and image.getcolors(256) is None, image.mode not in ("1", "P", "I")


def _refuse_unwrapped_labels(sample: Any) -> None:
    """Plain boxes and points look like any other numbers, except under a key that names them."""
    if isinstance(sample, dict):
        for key in LABEL_KEYS.intersection(sample):
            if isinstance(sample[key], Tensor | np.ndarray) and not isinstance(sample[key], tv_tensors.TVTensor):
                raise TypeError(
                    f"The sample's {key!r} would be left behind while the image moves. "
                    "Wrap it in tv_tensors.BoundingBoxes or KeyPoints."
                )
        sample = tuple(sample.values())
    if isinstance(sample, tuple | list):
        for item in sample:
            _refuse_unwrapped_labels(item)


def _frame(image: Picture) -> _Frame:
    if isinstance(image, Image.Image):
        checks.check_image_shape((1, image.height, image.width))
        return _Frame((), image.size[::-1])
    shape = tuple(image.shape)
    if len(shape) < 2:
        raise ValueError(
            f"The sample's first plain tensor is taken as its image, but has the shape {shape}, not (..., C, H, W). "
            "Put the image first, or wrap it in tv_tensors.Image."
        )
    checks.check_image_shape((1, *shape))
    return _Frame(shape[: -4 if isinstance(image, tv_tensors.Video) else -3], shape[-2:])


def _check_companion(item: Picture | np.ndarray, frame: _Frame) -> None:
    """Refuse whatever belongs to the image and could not follow it."""
    name = type(item).__name__
    if isinstance(item, Image.Image):
        shape = size = item.size[::-1]
    elif isinstance(item, tv_tensors.Image | tv_tensors.Video | tv_tensors.Mask):
        shape, size = item.shape, item.shape[-2:]
    elif isinstance(item, tv_tensors.BoundingBoxes | tv_tensors.KeyPoints):
        shape, size = item.shape, item.canvas_size
    else:
        if frame.size in (item.shape[-2:], item.shape[-3:-1]) or hasattr(item, "canvas_size"):
            raise TypeError(
                f"The sample holds a {name} of shape {tuple(item.shape)} that seems to belong to the image, but "
                "torchvision's rules would leave it behind while the image moves. Wrap it in tv_tensors.Mask, Image, "
                "BoundingBoxes or KeyPoints. For a DataLoader's batches, use latent_augment.AugmentedLoader."
            )
        return
    checks.check_same_size(f"the sample's {name}", size, frame.size)
    if isinstance(item, tv_tensors.BoundingBoxes | Image.Image):
        fits = math.prod(frame.batch) == 1
    else:
        fits = shape[: -1 if isinstance(item, tv_tensors.KeyPoints) else -2][: len(frame.batch)] == torch.Size(
            frame.batch
        )
    if not fits:
        raise ValueError(
            f"Each image of a batch of shape {frame.batch} moves in its own way, and nothing says which of them a "
            f"{name} of shape {tuple(shape)} belongs to. Give masks and keypoints the batch's leading axes; for boxes, "
            "use latent_augment.AugmentedLoader. If the images are one clip, wrap them in tv_tensors.Video."
        )
