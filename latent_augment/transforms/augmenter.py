"""The settings, the draw and the model together: pictures in, their warp out. Every adapter goes through here."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from latent_augment.arrays import Array, as_tensor, on_device
from latent_augment.checkpoint import Weights, load_model
from latent_augment.config import DEFAULT_STEPS
from latent_augment.model import Model, Moves
from latent_augment.tracking import follow_objects, key_frames
from latent_augment.transforms import checks, process
from latent_augment.transforms.census import Census
from latent_augment.transforms.draw import SEED_LIMIT, Draw, expand_seeds, flip_coins
from latent_augment.warp import Warp
from latent_augment.warp.rows import in_dtype, indexable, put_rows, take_rows

Steps = float | Sequence[float]
Motions = str | Sequence[str] | None
Device = str | int | torch.device | None

SETTINGS = ("p", "steps", "weights", "device", "motions", "region")


class Augmenter:
    """Draws motions and turns them into warps, for any framework. It loads its model at the first warp.

    Args:
        p: The chance that a picture is augmented.
        steps: How far to move: k >= 0, fractions too, or a (low, high) range to draw k from. 0 changes nothing.
        weights: A shipped model's name, a file, or "hf://owner/repo/file".
        device: Where the nets run for CPU pictures; "cuda" is this rank's GPU. Pictures on a GPU stay on theirs.
        motions: The names to draw from, "all", or None for the model's default set.
        region: "auto" finds the objects, "full" takes the whole picture as one, "boxes" moves those in given boxes.
    """

    def __init__(
        self,
        p: float = 0.5,
        steps: Steps = DEFAULT_STEPS,
        weights: Weights = "faces",
        device: Device = None,
        motions: Motions = None,
        region: str = "auto",
    ) -> None:
        if not isinstance(weights, str | os.PathLike):
            raise TypeError(f'weights must be a shipped name, a path or "hf://owner/repo/file", not {weights!r}.')
        self.p = checks.checked_p(p)
        self.steps = checks.checked_steps(steps)
        self.weights = os.fspath(weights)
        self.device = checks.checked_device(device)
        self.motions = checks.checked_motions(motions)
        self.region = checks.checked_region(region)
        self._parent = process.Parent()
        self._census = Census()
        self._models: dict[torch.device, Model] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_parent": process.Parent.here(), "_models": {}}

    def __repr__(self) -> str:
        return f"Augmenter({self.describe()})"

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    def replace(self, **changes: Any) -> "Augmenter":
        """An augmenter like this one, with some settings changed."""
        changed = Augmenter(**self.settings | changes)
        if "weights" not in changes:
            changed._models = self._models
        return changed

    def describe(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings.items())

    @torch.compiler.disable
    def draw(self, count: int = 1, generator: torch.Generator | None = None) -> list[int | None]:
        """A seed for each of `count` pictures, or None where the coin skips one, from torch's random stream."""
        return self.draw_from(torch.randint(SEED_LIMIT, (count,), generator=generator, device=process.CPU).tolist())

    def draw_from(self, entropy: Iterable[int], *, stream: int = 0, force: bool = False) -> list[int | None]:
        """The same from uniform 53-bit integers, for a host with its own random stream. `force` overrules `p`."""
        return flip_coins(entropy, 1.0 if force else self.p, (process.current_rank(self._parent), stream))

    def moves(self, seeds: Sequence[int], slots: int = 1) -> Moves:
        """What these seeds do to the first `slots` objects of their pictures."""
        return self._moves(self.model(), seeds, slots)

    def model(self, pictures: torch.device = process.CPU) -> Model:
        """The model that serves pictures on this device. It stays the same if its file is replaced later."""
        device = process.choose_device(self.device, pictures, self._parent)
        if device not in self._models:
            self._models[device] = load_model(self.weights, device)
        return self._models[device]

    @torch.compiler.disable
    def warp(self, images: Tensor, draw: Draw, boxes: Tensor | None = None) -> "Warp | Redraw":
        """What a draw does to a batch. Nothing here is random.

        Args:
            images: (B, C, H, W), or (B, T, C, H, W) clips, in which an object keeps one motion wherever it goes.
            draw: B seeds, with None for the pictures to leave alone.
            boxes: (B, K, 4) xyxy boxes of the objects, for ``region="boxes"``, or (B, T, K, 4). Pad with zeros.
        """
        checks.check_images(images)
        self._check_draw(images, draw, boxes)
        rows = [row for row, seed in enumerate(draw) if seed is not None]
        if not rows or self.steps in (0, (0, 0)) or not images.numel():
            return _stillness(images)
        model, size = self.model(images.device), tuple(images.shape[-2:])
        stills = _without_alpha(take_rows(images.detach() if images.requires_grad else images, rows))
        boxes = None if boxes is None else take_rows(boxes.detach(), rows)
        if images.ndim == 4:
            windows = paths = self._windows(model, stills, boxes)
        else:
            stills, windows, paths = self._track(model, stills, boxes)
        moves = self._moves(model, [seed for seed in draw if seed is not None], windows.shape[1])
        if model.draws_pixels:
            return Redraw(self, rows, paths, moves)
        if not windows.shape[1]:
            return _stillness(images)
        warp = Warp(as_tensor(paths), model.warp(stills, windows, moves).fields, None, size).to(images.device)
        if len(rows) == len(draw):
            return warp
        spread = [put_rows(t.new_zeros(len(draw), *t.shape[1:]), rows, t) for t in (warp.windows, warp.fields)]
        return Warp(spread[0], spread[1], tuple(rows), size)

    def _check_draw(self, images: Tensor, draw: Draw, boxes: Tensor | None) -> None:
        if len(draw) != len(images):
            raise ValueError(f"The draw is for {len(draw)} images, not {len(images)}. Use draw(len(images)).")
        if self.region == "boxes" and boxes is None:
            raise ValueError('region="boxes" needs boxes in the sample. Add them, or use region="auto" or "full".')
        if boxes is not None and (
            boxes.shape[:-2] not in (images.shape[:1], images.shape[:-3]) or boxes.shape[-1] != 4
        ):
            raise ValueError(f"boxes must have the shape ({len(images)}, K, 4), not {tuple(boxes.shape)}.")

    def _track(self, model: Model, clips: Tensor, boxes: Tensor | None) -> tuple[Tensor, Array, Array]:
        """Each clip's key frame, the (B, K, 3) windows in it, and the same objects' (B, T, K, 3) in every frame."""
        if boxes is not None:
            boxes = (boxes if boxes.ndim == 4 else boxes[:, None].expand(-1, clips.shape[1], -1, -1)).flatten(0, 1)
        paths = as_tensor(self._windows(model, clips.flatten(0, 1), boxes)).unflatten(0, clips.shape[:2])
        rows, keys = torch.arange(len(clips), device=paths.device), key_frames(paths)
        windows = paths[rows, keys]
        if self.region == "auto" and paths.numel():
            paths = follow_objects(paths, keys)
        stills = in_dtype(indexable(clips)[rows.to(clips.device), keys.to(clips.device)], clips.dtype)
        return stills, on_device(windows, model.device), on_device(paths, model.device)

    def _windows(self, model: Model, stills: Tensor, boxes: Tensor | None) -> Array:
        if self.region == "boxes" and boxes is not None:
            return model.windows_around(boxes.float())
        if self.region == "full":
            return model.whole_windows(stills)
        windows = model.find_windows(stills)
        if self._census.count(windows) and process.speaks_for_the_run(self._parent):
            self._census.report(self.weights)
        return windows

    def _moves(self, model: Model, seeds: Sequence[int], slots: int) -> Moves:
        names = model.motions if self.motions == "all" else self.motions or model.default_motions
        if unknown := [name for name in names if name not in model.motions]:
            raise ValueError(f"{self.weights!r} has no motion {unknown[0]!r}. Choose from {', '.join(model.motions)}.")
        steps = self.steps if isinstance(self.steps, tuple) else (self.steps, self.steps)
        return expand_seeds(seeds, slots, [model.motions.index(name) for name in names], steps, model.noise_size)


@dataclass(frozen=True, eq=False)
class Redraw:
    """What a model that draws pixels gives in place of a warp. Only images can follow it."""

    augmenter: Augmenter
    rows: Sequence[int]
    windows: Array
    moves: Moves

    def __call__(self, images: Tensor) -> Tensor:
        checks.check_images(images)
        if images.ndim == 5:
            windows = [self.windows[:, t] if self.windows.ndim == 4 else self.windows for t in range(images.shape[1])]
            return torch.stack([replace(self, windows=w)(images[:, t]) for t, w in enumerate(windows)], 1)
        chosen = take_rows(images, self.rows)
        model: Any = self.augmenter.model(images.device)
        drawn = model.redraw(_without_alpha(chosen), self.windows, self.moves)
        return put_rows(images, self.rows, torch.cat([drawn, chosen[:, 3:]], 1))


def _without_alpha(images: Tensor) -> Tensor:
    return images[..., :3, :, :] if images.shape[-3] == 4 else images


def _stillness(images: Tensor) -> Warp:
    """The warp with no slots."""
    windows = torch.zeros(*images.shape[:-3], 0, 3, dtype=torch.float32, device=images.device)
    return Warp(windows, windows.new_zeros(len(images), 0, 2, 2, 2), (), tuple(images.shape[-2:]))
