"""The settings, the draw and the model together: pictures in, their warp out. Every adapter goes through here."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from latent_augment.arrays import Array
from latent_augment.checkpoint import Weights, load_model
from latent_augment.config import DEFAULT_STEPS
from latent_augment.model import Model, Moves
from latent_augment.transforms import checks, process
from latent_augment.transforms.census import Census
from latent_augment.transforms.draw import SEED_LIMIT, Draw, expand_seeds, flip_coins
from latent_augment.warp import Warp
from latent_augment.warp.rows import put_rows, take_rows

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

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_parent": process.Parent.here()}

    def __repr__(self) -> str:
        return f"Augmenter({self.describe()})"

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    def replace(self, **changes: Any) -> "Augmenter":
        """An augmenter like this one, with some settings changed."""
        return Augmenter(**self.settings | changes)

    def describe(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings.items())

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
        """The model that serves pictures on this device."""
        return load_model(self.weights, process.choose_device(self.device, pictures, self._parent))

    def warp(self, images: Tensor, draw: Draw, boxes: Tensor | None = None) -> "Warp | Redraw":
        """What a draw does to a batch. Nothing here is random.

        Args:
            images: (B, C, H, W), or (B, T, C, H, W) clips, each of which takes the warp of its middle frame.
            draw: B seeds, with None for the pictures to leave alone.
            boxes: (B, K, 4) xyxy boxes of the objects, for ``region="boxes"``. Pad with zeros.
        """
        checks.check_images(images)
        self._check_draw(images, draw, boxes)
        rows = [row for row, seed in enumerate(draw) if seed is not None]
        if not rows or self.steps in (0, (0, 0)) or not images.numel():
            return _stillness(images)
        model = self.model(images.device)
        stills = images if images.ndim == 4 else images[:, images.shape[1] // 2]
        stills = _without_alpha(take_rows(stills.detach() if stills.requires_grad else stills, rows))
        windows = self._windows(model, stills, None if boxes is None else take_rows(boxes.detach(), rows))
        moves = self._moves(model, [seed for seed in draw if seed is not None], windows.shape[1])
        if model.draws_pixels:
            return Redraw(self, rows, windows, moves)
        if not windows.shape[1]:
            return _stillness(images)
        warp = model.warp(stills, windows, moves).to(images.device)
        if len(rows) == len(draw):
            return warp
        spread = [put_rows(t.new_zeros(len(draw), *t.shape[1:]), rows, t) for t in (warp.windows, warp.fields)]
        return Warp(spread[0], spread[1], tuple(rows))

    def _check_draw(self, images: Tensor, draw: Draw, boxes: Tensor | None) -> None:
        if len(draw) != len(images):
            raise ValueError(f"The draw is for {len(draw)} images, not {len(images)}. Use draw(len(images)).")
        if self.region == "boxes" and boxes is None:
            raise ValueError('region="boxes" needs boxes in the sample. Add them, or use region="auto" or "full".')
        if boxes is not None and (boxes.ndim != 3 or (len(boxes), boxes.shape[2]) != (len(images), 4)):
            raise ValueError(f"boxes must have the shape ({len(images)}, K, 4), not {tuple(boxes.shape)}.")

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
            return torch.stack([self(frames) for frames in images.unbind(1)], 1)
        chosen = take_rows(images, self.rows)
        model: Any = self.augmenter.model(images.device)
        drawn = model.redraw(_without_alpha(chosen), self.windows, self.moves)
        return put_rows(images, self.rows, torch.cat([drawn, chosen[:, 3:]], 1))


def _without_alpha(images: Tensor) -> Tensor:
    return images[:, :3] if images.shape[1] == 4 else images


def _stillness(images: Tensor) -> Warp:
    """The warp with no slots."""
    windows = torch.zeros(len(images), 0, 3, dtype=torch.float32, device=images.device)
    return Warp(windows, windows.new_zeros(len(images), 0, 2, 2, 2), ())
