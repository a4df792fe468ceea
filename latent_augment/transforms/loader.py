"""Augmenting a DataLoader's collated batches, labels included, on the training device."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision import tv_tensors

from latent_augment.augment import checks, process
from latent_augment.augment.augmenter import Device
from latent_augment.augment.scenery import FURTHER_IMAGE
from latent_augment.functional import Augmenter, Warp, warp_boxes, warp_images, warp_masks, warp_points
from latent_augment.transforms.samples.containers import leaves, parts, replaced
from latent_augment.transforms.samples.strays import Frame, kind_of, refuse_strays

Roles = Sequence[str] | Mapping[str, str]

_FOLLOW = {"image": warp_images, "mask": warp_masks, "boxes": warp_boxes, "keypoints": warp_points}
_ROLES = (*_FOLLOW, "label")


class AugmentedLoader:
    """Wraps a loader: each batch is moved to `device` and augmented there, with a coin and a draw for each image.

    Collation forgets what each tensor is, so `roles` says it. A role is "image" ((B, C, H, W), or (B, T, C, H, W)
    clips), "mask" (B, ..., H, W), "boxes" ((B, ..., 4) xyxy), "keypoints" (B, ..., 2) or "label" (left as it is).
    Masks, boxes and keypoints may also be lists of B tensors of different lengths.

    Args:
        loader: Yields tuples, lists or dictionaries, or bare image tensors.
        roles: A role for each item of a tuple, or for each key of a dictionary. Keys of scalars may be left out.
        device: Where the batches go; "cuda" is this rank's GPU. None leaves them where they are.
        **settings: The other arguments of `functional.Augmenter`.
    """

    def __init__(self, loader: Iterable, roles: Roles, device: Device = None, **settings: Any) -> None:
        self.loader = loader
        self.roles: dict[Any, str] = dict(roles) if isinstance(roles, Mapping) else dict(enumerate(roles))
        if "image" not in self.roles.values() or not all(role in _ROLES for role in self.roles.values()):
            raise ValueError(f'roles must list an "image", and only {", ".join(_ROLES)}; not {roles!r}.')
        self.device = checks.checked_device(device)
        self.augmenter = Augmenter(**settings)
        if self.augmenter.scenery and list(self.roles.values()).count("image") > 1:
            raise ValueError(FURTHER_IMAGE)

    def __getattr__(self, name: str) -> Any:
        """`dataset`, `sampler`, `batch_size` and the rest are the loader's."""
        if name == "loader" or name.startswith("__"):  # Unpickling asks before there is a loader.
            raise AttributeError(name)
        return getattr(self.loader, name)

    def __len__(self) -> int:
        return len(self.loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        return map(self.augment, self.loader)

    @torch.compiler.disable
    def augment(self, batch: Any) -> Any:
        """One batch, in the same kind of container."""
        if isinstance(batch, Tensor):
            return self.augment([batch])[0]
        self._check(batch)
        if self.device is not None:
            device = process.resolve_device(self.device, process.Parent())
            queued = device.type == "cuda"  # Only CUDA keeps the source of an unfinished copy alive.
            moved = {path: t.to(device, non_blocking=queued) for path, t in leaves(batch) if isinstance(t, Tensor)}
            batch = replaced(batch, moved)
        items = self._items(batch)
        images = _stacked(self._first(items, "image"))
        labels = self._labels(items, images) if self.augmenter.reads_labels else ()
        warp = self.augmenter.warp(images, self.augmenter.draw(len(images)), *labels)
        keys = dict(zip(items, parts(batch) or (), strict=True))
        moving = [key for key, role in self.roles.items() if role != "label"]
        return replaced(batch, {(keys[key],): _follow(items[key], self.roles[key], warp) for key in moving})

    def _labels(self, items: dict[Any, Any], images: Tensor) -> tuple[list[Tensor], ...]:
        """The boxes, masks and points, as `Augmenter.warp` takes them."""
        boxes, masks, points = (
            [_stacked(items[key]) for key in self.roles if self.roles[key] == role]
            for role in ("boxes", "mask", "keypoints")
        )
        leading = [images.ndim - 3 if own.shape[:-1][:2] == images.shape[:-3] else 1 for own in boxes]
        return [own.unsqueeze(-2).flatten(n, -2) for own, n in zip(boxes, leading, strict=True)], masks, points

    def _items(self, batch: Any) -> dict[Any, Any]:
        """By the keys of `roles`, which may count a named tuple's fields."""
        return dict(enumerate(batch)) if isinstance(batch, tuple) and 0 in self.roles else parts(batch) or {}

    def _first(self, items: dict[Any, Any], role: str) -> Any:
        return next(items[key] for key in self.roles if self.roles[key] == role)

    def _check(self, batch: Any) -> None:
        items = self._items(batch)
        if missing := [key for key in self.roles if key not in items]:
            raise ValueError(f"roles names the item {missing[0]!r}, but the batch has only {list(items)}.")
        checks.check_images(images := self._first(items, "image"))
        for masks in (items[key] for key, role in self.roles.items() if role == "mask"):
            if isinstance(masks, list | tuple) and len({getattr(mask, "shape", ())[-2:] for mask in masks}) > 1:
                raise ValueError("The batch's masks differ in size. Give everything in the sample the same size first.")
        others = dict(leaves({key: item for key, item in items.items() if key not in self.roles}))
        advice = f'It has no role: give it one of {", ".join(_ROLES)}, of which a "label" stays as it is.'
        for path, value in others.items():
            # Collation turns a list of numbers into a list of tensors, one for each of its places.
            collated = getattr(value, "shape", None) == images.shape[:1] and isinstance(path[-1], int) and len(path) > 1
            if getattr(value, "ndim", 0) > 1 or (collated and kind_of(path) not in ("plain", "label", "static")):
                raise ValueError(f"The batch's item {path[0]!r} might be left behind while the image moves. {advice}")
        refuse_strays(others, Frame(tuple(images.shape[:1]), tuple(images.shape[-2:])), advice)


def _stacked(item: Any) -> Tensor:
    """One plain tensor. The rows that pad a ragged list are zero, which as a box holds nothing."""
    rows = item if isinstance(item, list | tuple) else [item]
    for row in rows:
        if not isinstance(row, Tensor) or (rows is item and row.ndim < 2):
            raise TypeError(
                "Only a tensor, or a list with a tensor of two axes or more for each image, can follow the image. Let "
                "the dataset give each label as a tensor or an array, since collation turns a list inside out."
            )
        if isinstance(row, tv_tensors.BoundingBoxes) and row.format != tv_tensors.BoundingBoxFormat.XYXY:
            raise ValueError(f'Boxes must be XYXY, not {row.format.name}. Add v2.ConvertBoundingBoxFormat("XYXY").')
    plain = [row.as_subclass(Tensor) if isinstance(row, tv_tensors.TVTensor) else row for row in rows]
    return pad_sequence(plain, batch_first=True) if rows is item else plain[0]


def _follow(item: Any, role: str, warp: Warp) -> Any:
    moved = _FOLLOW[role](_stacked(item), warp)
    if isinstance(item, Tensor):
        return _wrapped(moved, item)
    return replaced(item, {(row,): _wrapped(moved[row, : len(part)], part) for row, part in enumerate(item)})


def _wrapped(values: Tensor, like: Tensor) -> Tensor:
    return tv_tensors.wrap(values, like=like) if isinstance(like, tv_tensors.TVTensor) else values
