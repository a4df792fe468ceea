"""What a sample's labels say about where things are, in one form."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from latent_augment.geometry.devices import as_bits, send, take_rows
from latent_augment.geometry.pixels import check_size

Given = Tensor | Sequence[Tensor] | None


class Labels(NamedTuple):
    """With a row for each of N pictures or frames. A kind that the sample lacks is None."""

    masks: Tensor | None  # (N, P, H, W) bool
    boxes: Tensor | None  # (N, K, 4)
    points: Tensor | None  # (N, K, 2)

    @classmethod
    def gather(cls, images: Tensor, rows: Sequence[int], masks: Given, boxes: Given, points: Given) -> Labels:
        """Those of some rows of a batch. In a clip, a label without a frame axis holds for every frame."""

        def joined(given: Given, own_axes: int, by_rank: bool = False) -> Tensor | None:
            parts = []
            for label in listed(given):
                if label.ndim <= own_axes or len(label) != len(images):
                    raise ValueError(f"A label needs a row for each of {len(images)} images, not {tuple(label.shape)}.")
                label = take_rows(label.detach(), rows)
                if own_axes == 2:
                    check_size("a mask", label.shape[-2:], tuple(images.shape[-2:]))
                    label = label != 0 if label.is_floating_point() else as_bits(label) != 0
                if images.ndim == 5:
                    by_frame = label.ndim == 4 if by_rank else label.shape[:-own_axes][1:2] == images.shape[1:2]
                    label = label.flatten(0, 1) if by_frame else label.repeat_interleave(images.shape[1], 0)
                label = label.unsqueeze(1).flatten(1, -own_axes - 1)
                parts.append(send(label if own_axes == 2 else label.float(), images.device))
            return torch.cat(parts, 1) if parts else None

        return cls(joined(masks, 2), joined(boxes, 1, by_rank=True), joined(points, 1))


def listed(given: Given) -> Sequence[Tensor]:
    return () if given is None else [given] if isinstance(given, Tensor) else given
