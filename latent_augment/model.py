"""What every recipe's model has: a locator, named operators and a card. Nothing here is random."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from latent_augment.arrays import CPU, Array, as_tensor, full_precision, on_device
from latent_augment.config import GENERATOR_NOISE, ModelConfig
from latent_augment.search import find_objects
from latent_augment.stages.locator import Locator
from latent_augment.stages.operator import OperatorBank
from latent_augment.views import point_samples, windows_around
from latent_augment.warp import Warp

CPU_CHUNK = 16  # views that a CPU works on at once: more would leave its cache


class Moves(NamedTuple):
    """What to do with each of K objects in each of B pictures."""

    motion: NDArray[np.integer]  # (B, K), indexing `Model.motions`
    steps: NDArray[np.floating]  # (B, K)
    noise: NDArray[np.floating]  # (B, K, Model.noise_size), standard normal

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
        self.locator = Locator() if config.has_locator else None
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
        count, _, height, width = images.shape
        if self.locator is None:
            whole = torch.tensor([0, 0, width, height], dtype=torch.float32)
            return whole.to(self.device, non_blocking=True).expand(count, 1, 4)
        return find_objects(images, self._look, self.device)

    def warp(self, images: Tensor, boxes: Tensor, moves: Moves) -> Warp:
        """The warp that moves the objects in (B, K, 4) xyxy boxes. A box without an area is skipped."""
        raise TypeError(f"A model of the {self.config.recipe} recipe draws pixels, and has no warp.")

    def redraw(self, images: Tensor, boxes: Tensor, moves: Moves) -> Tensor:
        """The pictures with the objects in the boxes drawn anew, where `draws_pixels` is true."""
        raise TypeError(f"A model of the {self.config.recipe} recipe warps pixels, and draws none.")

    def _windows(self, boxes: Tensor) -> Array:
        return windows_around(on_device(boxes.float(), self.device), self.config.context)

    def _objects(self, windows: Array, moves: Moves) -> Iterator[tuple[Array, Array, Array, Moves]]:
        """Objects as flat slot numbers, picture numbers, windows and moves. A CPU takes the present ones, in chunks."""
        count, slots, _ = windows.shape
        windows = windows.reshape(-1, 3)
        flat = Moves(moves.motion.ravel(), moves.steps.ravel(), moves.noise.reshape(count * slots, self.noise_size))
        if isinstance(windows, np.ndarray):
            (present,) = windows[:, 2].nonzero()
            for start in range(0, len(present), CPU_CHUNK):
                chunk = present[start : start + CPU_CHUNK]
                yield chunk, chunk // slots, windows[chunk], flat.pick(chunk)
        elif slots:
            every = torch.arange(count * slots, device=self.device)
            yield every, every // slots, windows, flat

    def _look(self, images: Tensor, owners: Array, windows: Array, size: int) -> Array:
        assert self.locator is not None
        if len(owners) > CPU_CHUNK and self.device == CPU:
            chunks = [slice(start, start + CPU_CHUNK) for start in range(0, len(owners), CPU_CHUNK)]
            return np.concatenate([self._look(images, owners[chunk], windows[chunk], size) for chunk in chunks])
        return self._run(f"locator-{size}", self.locator, point_samples(images, owners, windows, size), windows)

    def _run(self, name: str, net: nn.Module, *inputs: Array) -> Array:
        """The net's output for float32 inputs, through its compiled equivalent if it has one."""
        device = self.device
        if compiled := self.compiled.get(name):
            return compiled(*(on_device(array, device) for array in inputs))
        # Inference mode is quicker, but its tensors must not reach the caller, as they would from a GPU.
        with torch.inference_mode() if device == CPU else torch.no_grad(), full_precision(device):
            tensors = (as_tensor(on_device(array, device)) for array in inputs)
            return on_device(net(*tensors), device)
