"""Augmenting a DataLoader's collated batches, labels included, on the training device."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision import tv_tensors

from latent_augment import functional
from latent_augment.functional import Augmenter, Redraw, Warp
from latent_augment.transforms import checks, process

_FOLLOW = {
    "image": functional.warp_images,
    "mask": functional.warp_masks,
    "boxes": functional.warp_boxes,
    "keypoints": functional.warp_points,
}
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

    def __init__(
        self,
        loader: Iterable[Any],
        roles: Sequence[str] | Mapping[str, str],
        device: str | torch.device | None = None,
        **settings: Any,
    ) -> None:
        self.loader = loader
        self.roles: dict[Any, str] = dict(roles) if isinstance(roles, Mapping) else dict(enumerate(roles))
        if "image" not in self.roles.values() or not all(role in _ROLES for role in self.roles.values()):
            raise ValueError(f'roles must list an "image", and only {", ".join(_ROLES)}; not {roles!r}.')
        self.device = checks.checked_device(device)
        self.augmenter = Augmenter(**settings)

    def __getattr__(self, name: str) -> Any:
        """`dataset`, `sampler`, `batch_size` and the rest are the loader's."""
        if name == "loader" or name.startswith("__"):  # Unpickling asks before there is a loader.
            raise AttributeError(name)
        return getattr(self.loader, name)

    def __len__(self) -> int:
        return len(self.loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        return map(self.augment, self.loader)

    def augment(self, batch: Any) -> Any:
        """One batch, in the same kind of container."""
        if isinstance(batch, Tensor):
            return self.augment([batch])[0]
        items = dict(batch) if isinstance(batch, Mapping) else dict(enumerate(batch))
        self._check(items)
        if self.device is not None:
            device = process.resolve_device(self.device, process.Parent())
            items = {key: _to_device(item, device) for key, item in items.items()}
        images, boxes = self._first(items, "image"), self._first(items, "boxes")
        checks.check_images(images)
        if boxes is not None and self.augmenter.region == "boxes":
            boxes = _stacked(boxes)
            boxes = boxes[:, None] if boxes.ndim == 2 else boxes.flatten(1, -2)
        else:
            boxes = None
        warp = self.augmenter.warp(_stacked(images), self.augmenter.draw(len(images)), boxes)
        for key, role in self.roles.items():
            if role != "label":
                items[key] = _follow(items[key], role, warp, images.shape[-2:])
        return _rebuilt(batch, items)

    def _first(self, items: dict[Any, Any], role: str) -> Any:
        return next((items[key] for key in self.roles if self.roles[key] == role), None)

    def _check(self, items: dict[Any, Any]) -> None:
        if missing := [key for key in self.roles if key not in items]:
            raise ValueError(f"roles names the item {missing[0]!r}, but the batch has only {list(items)}.")
        for key, item in items.items():
            if key not in self.roles and any(tensor.ndim > 1 for tensor in _tensors(item)):
                raise ValueError(
                    f"The batch's item {key!r} has no role, and might be left behind while the image moves. "
                    f'Give it one of {", ".join(_ROLES)}; a "label" stays as it is.'
                )


def _tensors(item: Any) -> Iterator[Tensor]:
    if isinstance(item, Tensor):
        yield item
    elif isinstance(item, Mapping | list | tuple):
        for part in item.values() if isinstance(item, Mapping) else item:
            yield from _tensors(part)


def _to_device(item: Any, device: torch.device) -> Any:
    if isinstance(item, Tensor):
        return item.to(device, non_blocking=device.type != "cpu")  # A copy to the host must be waited for.
    if isinstance(item, Mapping | list | tuple):
        parts = item.items() if isinstance(item, Mapping) else enumerate(item)
        return _rebuilt(item, {key: _to_device(part, device) for key, part in parts})
    return item


def _rebuilt(container: Any, items: dict[Any, Any]) -> Any:
    if hasattr(container, "update"):
        rebuilt = copy.copy(container)
        rebuilt.update(items)
        return rebuilt
    if isinstance(container, Mapping):
        return items
    return container._make(items.values()) if hasattr(container, "_make") else type(container)(items.values())


def _stacked(item: Any) -> Tensor:
    """One plain tensor. The rows that pad a ragged list are zero, which as a box holds nothing."""
    parts = item if isinstance(item, list | tuple) else [item]
    for part in parts:
        if not isinstance(part, Tensor):
            raise TypeError(f"Only tensors and lists of tensors can follow the image, not {type(part).__name__}.")
        if isinstance(part, tv_tensors.BoundingBoxes) and part.format != tv_tensors.BoundingBoxFormat.XYXY:
            raise ValueError(f'Boxes must be XYXY, not {part.format.name}. Add v2.ConvertBoundingBoxFormat("XYXY").')
    plain = [part.as_subclass(Tensor) for part in parts]
    return pad_sequence(plain, batch_first=True) if parts is item else plain[0]


def _follow(item: Any, role: str, warp: Warp | Redraw, size: Sequence[int]) -> Any:
    values = _stacked(item)
    if role in ("image", "mask"):
        for part in _tensors(item):
            checks.check_same_size(f"a {role} of the batch", part.shape[-2:], size)
    moved = _FOLLOW[role](values, warp)
    if isinstance(item, Tensor):
        return _wrapped(moved, item)
    return _rebuilt(item, {row: _wrapped(moved[row, : len(part)], part) for row, part in enumerate(item)})


def _wrapped(values: Tensor, like: Tensor) -> Tensor:
    return tv_tensors.wrap(values, like=like) if isinstance(like, tv_tensors.TVTensor) else values
