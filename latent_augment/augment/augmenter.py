"""The settings, the draw and the model together: pictures in, their warp out. Every adapter goes through here."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from latent_augment.augment import checks, process
from latent_augment.augment.draw import SEED_LIMIT, Draw, Moves, expand_seeds, flip_coins
from latent_augment.augment.missing_objects import FoundCount
from latent_augment.geometry.devices import CPU, copying, take_rows
from latent_augment.geometry.warp import Warp
from latent_augment.geometry.windows import follow_objects, key_frames
from latent_augment.model.base import Model
from latent_augment.model.loading import Weights, load_model

Steps = float | Sequence[float] | None
Motions = str | Sequence[str] | None
Device = str | int | torch.device | None


@dataclasses.dataclass(eq=False)
class Augmenter:
    """Draws motions and turns them into warps, for any framework. It loads its model at the first warp.

    Args:
        p: The chance that a picture is augmented.
        steps: How far to move: k >= 0, a (low, high) range to draw k from, or None for the model's own range.
        weights: A shipped model's name, a file, or "hf://owner/repo/file".
        device: Where the nets run for CPU pictures; "cuda" is this rank's GPU. Pictures on a GPU stay on theirs.
        motions: The names to draw from, "all", or None for the model's default set.
        region: "auto" finds the objects, "full" takes the whole picture as one, "boxes" moves those in given boxes.
    """

    p: float = 0.5
    steps: Steps = None
    weights: Weights = "faces"
    device: Device = None
    motions: Motions = None
    region: str = "auto"

    def __post_init__(self) -> None:
        self.p, self.steps = checks.checked_p(self.p), checks.checked_steps(self.steps)
        self.weights, self.device = checks.checked_weights(self.weights), checks.checked_device(self.device)
        self.motions, self.region = checks.checked_motions(self.motions), checks.checked_region(self.region)
        self._parent, self._found = process.Parent(), FoundCount()
        self._models: dict[torch.device, Model] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_parent": process.Parent.here(), "_found": FoundCount(), "_models": {}}

    def replace(self, **changes: Any) -> Self:
        """An augmenter like this one, with some settings changed."""
        changed = dataclasses.replace(self, **changes)
        if "weights" not in changes:
            changed._models = self._models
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
        names = model.motions if self.motions == "all" else self.motions or model.default_motions
        steps: Any = model.config.default_steps if self.steps is None else self.steps
        steps = steps if isinstance(steps, tuple) else (steps, steps)
        return expand_seeds(seeds, slots, model.motion_numbers(names), steps, model.noise_size)

    def model(self, pictures: torch.device = CPU) -> Model:
        """The model that serves pictures on this device. It stays the same if its file is replaced later."""
        device = process.choose_device(self.device, pictures, self._parent)
        if device not in self._models:
            self._models[device] = load_model(self.weights, device)
        return self._models[device]

    @torch.compiler.disable
    def warp(self, images: Tensor, draw: Draw, boxes: Tensor | None = None) -> Warp:
        """What a draw does to a batch. Nothing here is random.

        Args:
            images: (B, C, H, W), or (B, T, C, H, W) clips, in which an object keeps one motion wherever it goes.
            draw: B seeds, with None for the pictures to leave alone.
            boxes: (B, K, 4) xyxy boxes of the objects, for ``region="boxes"``, or (B, T, K, 4). Pad with zeros.
        """
        checks.check_batch(images, draw, boxes, self.region)
        rows = [row for row, seed in enumerate(draw) if seed is not None]
        if not rows or self.steps in (0, (0, 0)) or not images.numel():
            nothing = torch.zeros(*images.shape[:-3], 0, 3, dtype=torch.float32, device=images.device)
            return Warp(nothing, nothing.new_zeros(len(images), 0, 2, 2, 2), (), tuple(images.shape[-2:]))
        model, chosen = self.model(images.device), take_rows(images, rows)
        boxes = take_rows(boxes.detach(), rows) if boxes is not None and self.region == "boxes" else None
        if images.ndim == 4:
            warp = self._edit(model, chosen, self._windows(model, chosen, boxes), draw)
        else:
            warp = self._edit_clips(model, chosen, boxes, draw)
        warp = warp.to(images.device)
        return warp if len(rows) == len(draw) else warp.spread(rows, len(draw))

    def _windows(self, model: Model, pictures: Tensor, boxes: Tensor | None) -> Tensor:
        windows = model.windows(pictures, model.whole_boxes(pictures) if self.region == "full" else boxes)
        if self.region == "auto" and self._found.count(windows) and process.speaks_for_the_run(self._parent):
            self._found.report(self.weights)
        return windows

    def _edit(self, model: Model, pictures: Tensor, windows: Tensor, draw: Draw) -> Warp:
        moves = self.moves([seed for seed in draw if seed is not None], windows.shape[1], pictures.device)
        return model.edit(pictures, windows, moves.to(windows.device))

    def _edit_clips(self, model: Model, clips: Tensor, boxes: Tensor | None, draw: Draw) -> Warp:
        """Each clip's key frame decides the motions, and the windows follow its objects through the other frames."""
        if boxes is not None:
            boxes = (boxes if boxes.ndim == 4 else boxes[:, None].expand(-1, clips.shape[1], -1, -1)).flatten(0, 1)
        found = self._windows(model, clips.flatten(0, 1), boxes).unflatten(0, clips.shape[:2])
        rows, keys = torch.arange(len(clips), device=found.device), key_frames(found)
        pictures = copying(lambda frames: frames[rows.to(clips.device), keys.to(clips.device)], clips)
        paths = follow_objects(found, keys) if self.region == "auto" and found.numel() else found
        return dataclasses.replace(self._edit(model, pictures, found[rows, keys], draw), windows=paths)
