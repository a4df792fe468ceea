"""What every recipe's model has: a locator, named operators and a card. Nothing here is random."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from latent_augment.arrays import CPU, Array, as_tensor, full_precision, on_device
from latent_augment.config import GENERATOR_NOISE, WIDTHS, ModelConfig
from latent_augment.search import find_objects
from latent_augment.stages.locator import Locator
from latent_augment.stages.operator import OperatorBank
from latent_augment.views import point_samples, windows_around, windows_at
from latent_augment.warp import Warp

CPU_CHUNK = 16  # views that a CPU works on at once: more would leave its cache


class Moves(NamedTuple):
    """What to do with each of K objects in each of B pictures."""

    motion: NDArray[np.integer]  # (B, K), indexing `Model.motions`
    steps: NDArray[np.floating]  # (B, K)
    noise: NDArray[np.float32]  # (B, K, Model.noise_size), standard normal

    def pick(self, index: Any) -> "Moves":
        return Moves(self.motion[index], self.steps[index], self.noise[index])


class Model(nn.Module):
    """A trained class of objects. Pictures are (B, 1 or 3, H, W) tensors of any dtype, value range and strides."""

    draws_pixels = False

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        # An empty tensor that follows the model, for a quick look at its device.
        self.register_buffer("anchor", torch.empty(0, device="cpu"), persistent=False)
        self.locator = Locator(WIDTHS[config.widths]) if config.has_locator else None
        self.operators = OperatorBank.empty(config.latents)
        self.motions: tuple[str, ...] = ()
        self.default_motions: tuple[str, ...] = ()
        self.card: dict[str, Any] = {}
        # Quicker equivalents of `locator` (by view size) and `forward`, where a runtime supplies them.
        self.compiled: dict[str, Callable[..., NDArray]] = {}

    @property
    def device(self) -> torch.device:
        return self._buffers["anchor"].device  # type: ignore[union-attr]

    @property
    def noise_size(self) -> int:
        """Normal numbers that one draw takes: Stage III's noise, then Stage II's residual."""
        return GENERATOR_NOISE + self.operators.residuals.shape[-1]

    def keep_motions(self, names: Mapping[str, str], default: Sequence[str]) -> None:
        """Keep the motions that `names` maps to new names, in its order, and set the default ones."""
        new_names = tuple(names.values())
        for asked, known in ((names, self.motions), (default, new_names)):
            if unknown := [name for name in asked if name not in known]:
                raise ValueError(f"There is no motion {unknown[0]!r}. Choose from {', '.join(known)}.")
        if not default or len(set(new_names)) < len(new_names):
            raise ValueError("A model needs at least one default motion, and a different name for each motion.")
        self.operators = self.operators.select([self.motions.index(name) for name in names])
        self.motions, self.default_motions = new_names, tuple(default)

    def locate(self, images: Tensor) -> Tensor:
        """(B, K, 4) xyxy boxes of the objects, best first, with zeros in the empty slots."""
        if self.locator is None:
            return as_tensor(self._whole_boxes(images))
        centre, size = as_tensor(find_objects(images, self._look, self.device)).split(2, -1)
        return torch.cat([centre - size / 2, centre + size / 2], -1)

    def find_windows(self, images: Tensor) -> Array:
        """The (B, K, 3) windows around the boxes that `locate` gives."""
        if self.locator is None:
            return self.whole_windows(images)
        found = find_objects(images, self._look, self.device)
        return windows_at(found[..., :2], self.config.context * found[..., 2:])

    def whole_windows(self, images: Tensor) -> Array:
        """The (B, 1, 3) windows that take each picture as one object."""
        return self.windows_around(self._whole_boxes(images))

    def windows_around(self, boxes: Array) -> Array:
        """The (B, K, 3) windows of float32 (B, K, 4) xyxy boxes. One without an area gets an empty window."""
        return windows_around(on_device(boxes, self.device), self.config.context)

    def warp(self, images: Tensor, windows: Array, moves: Moves) -> Warp:
        """The warp that moves the objects in (B, K, 3) windows. An empty window is skipped."""
        raise TypeError(f"A model of the {self.config.recipe} recipe draws pixels, and has no warp.")

    def redraw(self, images: Tensor, windows: Array, moves: Moves) -> Tensor:
        """The pictures with the objects in the windows drawn anew, where `draws_pixels` is true."""
        raise TypeError(f"A model of the {self.config.recipe} recipe warps pixels, and draws none.")

    def _whole_boxes(self, images: Tensor) -> Array:
        count, _, height, width = images.shape
        return on_device(np.array([[[0, 0, width, height]]] * count, np.float32), self.device)

    def _objects(self, windows: Array, moves: Moves) -> Iterator[tuple[Any, Array, Array, Moves]]:
        """Objects as flat slots, picture numbers, windows and moves. A CPU takes the present ones, in chunks."""
        count, slots, _ = windows.shape
        windows = windows.reshape(-1, 3)
        flat = Moves(moves.motion.ravel(), moves.steps.ravel(), moves.noise.reshape(count * slots, self.noise_size))
        if isinstance(windows, np.ndarray):
            (present,) = windows[:, 2].nonzero()
            if 0 < len(present) == len(windows) <= CPU_CHUNK:
                yield slice(None), present // slots, windows, flat
                return
            for start in range(0, len(present), CPU_CHUNK):
                chunk = present[start : start + CPU_CHUNK]
                yield chunk, chunk // slots, windows[chunk], flat.pick(chunk)
        elif slots:
            yield slice(None), on_device(np.arange(count * slots) // slots, self.device), windows, flat

    def _look(self, images: Tensor, owners: Array, windows: Array, size: int) -> Array:
        assert self.locator is not None
        if len(owners) > CPU_CHUNK and self.device == CPU:
            chunks = [slice(start, start + CPU_CHUNK) for start in range(0, len(owners), CPU_CHUNK)]
            return np.concatenate([self._look(images, owners[chunk], windows[chunk], size) for chunk in chunks])
        return self._run(f"locator-{size}", self.locator, point_samples(images, owners, windows, size), windows)

    def _run(self, name: str, net: nn.Module, *inputs: Array) -> Array:
        """The net's output for float32 inputs, through its compiled equivalent if it has one."""
        device = self.device
        inputs = tuple(on_device(array, device) for array in inputs)
        if compiled := self.compiled.get(name):
            return compiled(*inputs)
        # Inference mode is quicker, but its tensors must not reach the caller, as they would from a GPU.
        with torch.inference_mode() if device == CPU else torch.no_grad(), full_precision(device):
            return on_device(net(*map(as_tensor, inputs)), device)
