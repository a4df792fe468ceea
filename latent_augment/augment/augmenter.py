"""The settings, the draw and the model together: pictures in, their warp out. Every adapter goes through here."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from latent_augment.augment import checks, process
from latent_augment.augment.backdrops import Backdrops
from latent_augment.augment.draw import SEED_LIMIT, Draw, Moves, expand_seeds, flip_coins, scenery_numbers
from latent_augment.augment.labels import Given, Labels, listed
from latent_augment.augment.missing_objects import FoundCount
from latent_augment.augment.objects import Objects, place_objects
from latent_augment.augment.scenery import Scenery, make_mattes
from latent_augment.geometry.devices import CPU, take_rows
from latent_augment.geometry.warp import Warp
from latent_augment.model.base import Model
from latent_augment.model.loading import Weights, load_model

Steps = float | Sequence[float] | None
Motions = str | Sequence[str] | None
Device = str | int | torch.device | None
Folder = str | os.PathLike[str] | None


@dataclasses.dataclass(eq=False)
class Augmenter:
    """Draws motions and turns them into warps, for any framework. It loads its model at the first warp.

    Args:
        p: The chance that a picture is augmented.
        steps: How far to move: k >= 0, a (low, high) range to draw k from, or None for the model's own range.
        weights: A shipped model's name, a file, or "hf://owner/repo/file".
        device: Where the nets run for CPU pictures; "cuda" is this rank's GPU. Pictures on a GPU stay on theirs.
        motions: The names to draw from, "all", or None for the model's default set.
        region: "auto" finds the objects, "full" takes the whole picture as one, "boxes" moves those in given boxes,
            and "mask" the connected regions of a given mask.
        scenery: The chance that an augmented picture's surroundings are replaced.
        backgrounds: A folder of pictures from which new scenery is cut, or None for the stock photos.
    """

    p: float = 0.5
    steps: Steps = None
    weights: Weights = "faces"
    device: Device = None
    motions: Motions = None
    region: str = "auto"
    scenery: float = 0.0
    backgrounds: Folder = None

    def __post_init__(self) -> None:
        self.p, self.steps = checks.checked_chance("p", self.p), checks.checked_steps(self.steps)
        self.weights, self.device = checks.checked_weights(self.weights), checks.checked_device(self.device)
        self.motions, self.region = checks.checked_motions(self.motions), checks.checked_region(self.region)
        self.scenery = checks.checked_chance("scenery", self.scenery)
        self.backgrounds = checks.checked_backgrounds(self.backgrounds)
        self.backdrops = Backdrops(self.backgrounds)
        self._parent, self._found = process.Parent(), FoundCount()
        self._models: dict[torch.device, Model] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_parent": process.Parent.here(), "_found": FoundCount(), "_models": {}}

    def replace(self, **changes: Any) -> Self:
        """An augmenter like this one, with some settings changed."""
        changed = dataclasses.replace(self, **changes)
        if "weights" not in changes:
            changed._models = self._models
        if "backgrounds" not in changes:
            changed.backdrops = self.backdrops
        return changed

    @torch.compiler.disable
    def draw(self, count: int = 1, generator: torch.Generator | None = None) -> list[int | None]:
        """A seed for each of `count` pictures, or None where the coin skips one, from torch's random stream."""
        return self.draw_from(torch.randint(SEED_LIMIT, (count,), generator=generator, device=CPU).tolist())

    def draw_from(self, entropy: Iterable[int], *, stream: int = 0, force: bool = False) -> list[int | None]:
        """The same from uniform 53-bit integers, for a host with its own random stream. `force` overrules `p`."""
        return flip_coins(entropy, 1.0 if force else self.p, (process.current_rank(self._parent), stream))

    def moves(self, seeds: Sequence[int], slots: int = 1, pictures: torch.device = CPU) -> Moves:
        """What these seeds do to the first `slots` objects of their pictures."""
        model = self.model(pictures)
        model.check_moves()
        names = model.motions if self.motions == "all" else self.motions or model.default_motions
        steps: Any = model.config.default_steps if self.steps is None else self.steps
        skew = model.config.default_skew if self.steps is None else 1.0
        steps = steps if isinstance(steps, tuple) else (steps, steps)
        return expand_seeds(seeds, slots, model.motion_numbers(names), steps, skew, model.noise_size)

    def model(self, pictures: torch.device = CPU) -> Model:
        """The model that serves pictures on this device. It stays the same if its file is replaced later."""
        device = process.choose_device(self.device, pictures, self._parent)
        if device not in self._models:
            self._models[device] = load_model(self.weights, device)
        return self._models[device]

    def check(self) -> None:
        """Load the model, and raise now what the first warp would."""
        if self._checked_task(self.model()):
            self.moves([0])
        if self.scenery:
            self.backdrops.draw(0, (1, 1), CPU)

    @property
    def reads_labels(self) -> bool:
        """Whether `warp` has any use for a sample's labels."""
        return self.scenery > 0 or self.region in ("boxes", "mask")

    @torch.compiler.disable
    def warp(self, images: Tensor, draw: Draw, boxes: Given = None, masks: Given = None, points: Given = None) -> Warp:
        """What a draw does to a batch. Nothing here is random.

        New scenery spares what the labels mark, and `region` may take its objects from them. Each may be a list.

        Args:
            images: (B, C, H, W), or (B, T, C, H, W) clips, in which an object keeps one motion wherever it goes.
            draw: B seeds, with None for the pictures to leave alone.
            boxes: (B, K, 4) xyxy, or (B, T, K, 4). Pad with zeros. Of a list, ``region="boxes"`` takes the first.
            masks: (B, ..., H, W).
            points: (B, ..., 2).
        """
        given = {"masks": listed(masks), "boxes": listed(boxes), "points": listed(points)}
        checks.check_batch(images, draw, self.region, given["boxes"], given["masks"])
        seeds, warp, scenery = {row: seed for row, seed in enumerate(draw) if seed is not None}, None, None
        if seeds and images.numel() and (self.scenery or self.steps not in (0, (0, 0))):
            model = self.model(images.device)
            moving = self._checked_task(model)
            objects = self._objects(model, images, list(seeds), given)
            warp = self._move(model, objects, images, seeds) if moving else None
            scenery = self._swap(model, objects, images, seeds, given) if self.scenery else None
        if warp is None:
            nothing = torch.zeros(*images.shape[:-3], 0, 3, dtype=torch.float32, device=images.device)
            warp = Warp(nothing, nothing.new_zeros(len(images), 0, 2, 2, 2), (), tuple(images.shape[-2:]))
        if not self.scenery:
            return warp
        return dataclasses.replace(warp, scenery=scenery, unseen=tuple(kind for kind in given if not given[kind]))

    def find(self, images: Tensor, boxes: Given = None, masks: Given = None, points: Given = None) -> Tensor:
        """(B, K, 4) xyxy squares on the objects that `warp` would take in (B, C, H, W) pictures, and then zeros."""
        model, given = self.model(images.device), {"masks": listed(masks), "boxes": listed(boxes)}
        checks.check_batch(images, range(len(images)), self.region, given["boxes"], given["masks"])
        corner, side = self._objects(model, images, list(range(len(images))), given).windows.split([2, 1], -1)
        margin = side * (1 - 1 / model.config.context) / 2
        return torch.cat([corner + margin, corner + side - margin], -1)

    def _checked_task(self, model: Model) -> bool:
        """Whether to move the objects. What the model cannot do is an error."""
        if self.scenery and self.region != "mask":
            model.check_outlines()
        if model.motions or self.steps is not None or self.motions is not None:
            return self.steps not in (0, (0, 0))
        if not self.scenery:
            warnings.warn("The model has no motions, so without scenery=... it changes nothing.", stacklevel=2)
        return False

    def _objects(self, model: Model, images: Tensor, rows: list[int], given: dict[str, Sequence[Tensor]]) -> Objects:
        wanted = {"mask": (given["masks"], None), "boxes": (None, given["boxes"][:1])}.get(self.region, (None, None))
        objects = place_objects(model, take_rows(images, rows), self.region, Labels.gather(images, rows, *wanted, None))
        if self.region == "auto" and self._found.count(objects.windows) and process.speaks_for_the_run(self._parent):
            self._found.report(self.weights)
        return objects

    def _move(self, model: Model, objects: Objects, images: Tensor, seeds: dict[int, int]) -> Warp:
        moves = self.moves(list(seeds.values()), objects.windows.shape[1], images.device).to(objects.windows.device)
        warp = model.edit(objects.pictures, objects.windows, moves, objects.outlines)
        warp = (warp if images.ndim == 4 else dataclasses.replace(warp, windows=objects.paths)).to(images.device)
        return warp if len(seeds) == len(images) else warp.spread(list(seeds), len(images))

    def _swap(self, model: Model, objects: Objects, images: Tensor, seeds: dict, given: dict) -> Scenery | None:
        (chosen,) = (scenery_numbers(list(seeds.values()))[:, 0] < self.scenery).nonzero()
        if not len(chosen) or not objects.paths.numel():
            return None
        rows, own_seeds = zip(*map(list(seeds.items()).__getitem__, chosen), strict=True)
        frames, windows = take_rows(images, rows).detach().flatten(0, -4), take_rows(objects.paths, chosen.tolist())
        outliner, labels = None if self.region == "mask" else model, Labels.gather(images, rows, **given)
        mattes = make_mattes(outliner, frames, windows.flatten(0, -3), labels).unflatten(0, (len(rows), -1))
        return Scenery(rows, own_seeds, mattes, frames.shape[1], self.backdrops)
