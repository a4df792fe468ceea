"""What a draw does to a batch: square windows, each with a displacement field, and perhaps pixels to lay over them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from latent_augment.fast.arrays import Array, library
from latent_augment.geometry.devices import put_rows, send

Follow = Callable[..., Tensor]  # (values, warp) -> the moved values


@dataclass(frozen=True, eq=False)
class Warp:
    """K slots for each of B pictures or clips. For one slot, ``output[p] = input[p + side * field(p)]``.

    Each slot's map must be strongly monotone, so that it takes its window onto itself one to one. The slots compose:
    an output pixel finds its source through slot 0, then slot 1, and so on.

    Attributes:
        windows: float32 (B, K, 3), or (B, T, K, 3) for clips. Side 0 marks an absent slot.
        fields: float32 (B, K, 2, G, G): the backward displacement (x, y) at the cells' centres, in units of the
            window's side, bilinear in between. The outermost ring of cells is zero.
        selected: The only pictures that may have a slot in use, if the host knows them. A GPU then skips the rest.
        size: The pictures' height and width, which say where content is mirrored.
        overlay: Given the selected pictures once they are warped, and their windows, it lays new pixels over them.
        scenery: Given the whole batch before it is warped, it replaces the surroundings of some pictures.
        unseen: The kinds of label that `scenery` may have covered, since it was not shown any.
    """

    windows: Tensor
    fields: Tensor
    selected: tuple[int, ...] | None = None
    size: tuple[int, ...] | None = None
    overlay: Callable[[Tensor, Tensor], Tensor] | None = None
    scenery: Callable[[Tensor], Tensor] | None = None
    unseen: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.windows.shape[0]

    def to(self, device: torch.device) -> Self:
        if self.windows.device == device:
            return self
        return replace(self, windows=send(self.windows, device), fields=send(self.fields, device))

    def spread(self, rows: list[int], count: int) -> Self:
        """The warp of a batch of `count` pictures, in which ours are those in `rows`."""
        windows, fields = (put_rows(t.new_zeros(count, *t.shape[1:]), rows, t) for t in (self.windows, self.fields))
        return replace(self, windows=windows, fields=fields, selected=tuple(rows))

    def by_frame(self) -> Self:
        """A warp of clips as one of their B * T frames."""
        frames = self.windows.shape[1]
        selected = self.selected and tuple(row * frames + frame for row in self.selected for frame in range(frames))
        fields = self.fields[:, None].expand(-1, frames, -1, -1, -1, -1).flatten(0, 1)
        return replace(self, windows=self.windows.flatten(0, 1), fields=fields, selected=selected)


def in_pixels(fields: Array, windows: Array) -> Array:
    """A warp's fields times their windows' sides, and zero in absent slots whatever those hold."""
    sides = windows[..., 2, None, None, None]
    return library(fields).where(sides > 0, fields, 0) * sides


class Redraw(Warp):
    """A warp whose overlay draws the objects themselves anew, so that no label can follow it."""


def follower(own_axes: int, label: str | None) -> Callable[[Follow], Follow]:
    """Let a function for batches of pictures serve clips too. One item that it moves has `own_axes` axes.

    `label` is the kind of label that it moves, if any.
    """

    def decorate(move: Follow) -> Follow:
        @functools.wraps(move)
        def follow(values: Tensor, warp: Warp, **options: float) -> Tensor:
            if label in warp.unseen:
                raise ValueError(
                    f"New scenery may cover what the {label} mark, since it was drawn without them. Pass them to "
                    f"Augmenter.warp as {label}=..., or set scenery=0."
                )
            if label and isinstance(warp, Redraw):
                raise TypeError(
                    "The model draws new pixels, so masks, boxes and keypoints cannot follow it. "
                    "Leave them out of the sample, or use weights trained with the default recipe."
                )
            if warp.windows.ndim == 3:
                return move(values, warp, **options)
            if values.shape[:-own_axes][:2] == warp.windows.shape[:2]:
                return move(values.flatten(0, 1), warp.by_frame(), **options).reshape(values.shape)
            if warp.windows.numel() and (warp.windows != warp.windows[:, :1]).any():
                raise ValueError(
                    "An object travels through the clip, so each frame has its own warp, and a label that names no "
                    f"frame cannot follow. Give it an entry for each of the {warp.windows.shape[1]} frames: "
                    "(T, ..., H, W) masks, (T, ..., 2) keypoints or (T, ..., 4) boxes."
                )
            return move(values, replace(warp, windows=warp.windows[:, 0]), **options)

        return torch.compiler.disable(follow)

    return decorate
