"""What every recipe's model has: a locator, an outliner, named operators and a card. Nothing here is random."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from latent_augment.config import ModelConfig
from latent_augment.errors import MotionError, WeightsError
from latent_augment.fast.arrays import Array, as_array, as_tensor, library, numbers, on_host
from latent_augment.geometry.devices import CPU, full_precision, send
from latent_augment.geometry.views import point_samples
from latent_augment.geometry.warp import Warp
from latent_augment.geometry.windows import windows_around, windows_at
from latent_augment.model.search import find_objects
from latent_augment.stages.locator import Locator
from latent_augment.stages.operator import OperatorBank
from latent_augment.stages.outliner import Outliner

CPU_CHUNK = 16  # views that a CPU works on at once: more would leave its cache


class Model(nn.Module):
    """A trained class of objects. Pictures are (B, 1, 3 or 4, H, W) tensors of any dtype, value range and strides."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.locator = Locator(config) if config.has_locator else None
        self.outliner = Outliner(config) if "outline" in config.heads else None
        self.operators = OperatorBank(*(torch.zeros(0, config.latents, n, device=CPU) for n in (config.latents + 1, 0)))
        self.motions: tuple[str, ...] = ()
        self.default_motions: tuple[str, ...] = ()
        self.card: dict[str, Any] = {}
        self.quicker: dict[str, Callable[[Array, Array], Array]] = {}  # equivalents of `nets`, where there are any
        self.reload: tuple[Callable, tuple] | None = None  # how a loaded model is pickled without its weights

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.reload or super().__reduce_ex__(protocol)

    @property
    def device(self) -> torch.device:
        return self.operators.rates.device

    @property
    def is_whole(self) -> bool:
        """False between Stages I and II."""
        return bool(self.motions) or "motion" not in self.config.heads

    @property
    def noise_size(self) -> int:
        """Normal numbers that one draw takes: Stage III's noise, then Stage II's residual."""
        return self.config.noise + self.operators.residuals.shape[-1]

    def motion_numbers(self, names: Iterable[str]) -> list[int]:
        if unknown := [name for name in names if name not in self.motions]:
            raise MotionError(f"There is no motion {unknown[0]!r}. Choose from {', '.join(self.motions)}.")
        return [self.motions.index(name) for name in names]

    def check_moves(self) -> None:
        if not self.motions:
            raise MotionError(
                "The model has no motions, since it has not learnt from video, so it cannot move anything. Leave "
                "`steps` and `motions` unset and use `scenery`, or train it on videos too."
            )

    def check_outlines(self) -> None:
        if self.outliner is None:
            cure = "Add one with `latent-augment train-outline`" if self.locator else "Its object fills the picture"
            raise WeightsError(
                f'The model has no outline, so it cannot replace scenery. {cure}; or pass masks, with region="mask".'
            )

    def nets(self) -> dict[str, tuple[nn.Module, int, int]]:
        """What looks at windows, by name: the net, its view's size, and the numbers that it takes beside the view."""
        sizes = self.config.locator_views[0], *self.config.search_views
        nets: dict = {f"locator-{size}": (self.locator, size, 3) for size in sizes if self.locator}
        return nets | ({"outline": (self.outliner, self.config.wide_view_size, 3)} if self.outliner else {})

    def locate(self, images: Tensor) -> Tensor:
        """(B, K, 4) xyxy boxes of the objects, best first, with zeros in the empty slots."""
        if self.locator is None:
            return self.whole_boxes(images)
        _, centre, size, _ = self.find(images).split([1, 2, 1, 3], -1)
        return torch.cat([centre - size / 2, centre + size / 2], -1)

    def locate_in_array(self, frame: Any) -> Any:
        """The (K, 4) boxes in one (H, W, C) array."""
        return self.locate(torch.from_numpy(frame).permute(2, 0, 1)[None])[0].numpy()

    def whole_boxes(self, images: Tensor) -> Tensor:
        box = torch.tensor([0, 0, *images.shape[:1:-1]], dtype=torch.float32, device=CPU)
        return send(box, self.device).expand(len(images), 1, 4)

    def windows(self, images: Tensor, boxes: Tensor | None = None) -> Tensor:
        """The (B, K, 3) windows around (B, K, 4) xyxy boxes, or else around those that `locate` gives."""
        if boxes is None and self.config.has_locator:
            return self.find(images)[..., 4:]
        boxes = self.whole_boxes(images) if boxes is None else send(boxes.float(), self.device)
        return windows_around(boxes, self.config.context)

    def outlines(self, images: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Wider (B, K, 3) windows, and over them the (B, K, M, M) logits that a place is on the window's object."""
        size, at = self.config.wide_view_size, as_array(windows)
        wide = windows_at(at[..., :2] + at[..., 2:] / 2, at[..., 2:] * self.config.outline_reach)
        return as_tensor(wide), self._run_slots("outline", size, images, wide, wide, (size // 2, size // 2))

    def edit(self, images: Tensor, windows: Tensor, moves: Tensor, outlines: Tensor | None = None) -> Warp:
        """What (B, K, 2 + noise_size) moves, each a motion's number, steps and noise, do to (B, K, 3) windows.

        (B, K, G, G) `outlines` from 0 to 1, over the windows, replace the model's own.
        """
        raise NotImplementedError

    def _split(self, moves: Tensor) -> tuple[Tensor, ...]:
        """The motions' numbers, the steps, Stage III's noise and that of the residual."""
        return moves.split([1, 1, self.config.noise, self.noise_size - self.config.noise], 1)

    def find(self, images: Tensor) -> Tensor:
        """The locator's (B, K, 7) objects, as `find_objects` gives them."""

        def look(owners: Array, windows: Array, size: int) -> Array:
            return self._run(f"locator-{size}", size, images, owners, windows, windows)

        return as_tensor(find_objects(images.shape, look, self.config, self.device))

    def _run_slots(self, name: str, size: int, images: Tensor, windows: Array, given: Array, shape: tuple) -> Tensor:
        """`_run` for (B, K, 3) windows. Each gives an output of that shape."""
        (count, slots, _), flat, given = windows.shape, windows.reshape(-1, 3), given.reshape(-1, given.shape[2])
        if not on_host(flat) or (slots and flat[:, 2].all()):
            outputs = self._run(name, size, images, numbers(len(flat), flat) // slots, flat, given)
        else:  # A CPU can see which slots are empty, and spares itself those.
            outputs = library(flat).zeros((len(flat), *shape), flat.dtype)
            if len(used := flat[:, 2].nonzero()[0]):
                outputs[used] = self._run(name, size, images, used // slots, flat[used], given[used])
        return as_tensor(outputs.reshape(count, slots, *shape))

    def _run(self, name: str, size: int, images: Tensor, owners: Array, windows: Array, given: Array) -> Array:
        """A net's output for the view of each window, which lies in the picture that `owners` names."""
        if on_host(windows) and len(windows) > CPU_CHUNK:
            chunks = [slice(start, start + CPU_CHUNK) for start in range(0, len(windows), CPU_CHUNK)]
            outputs = [self._run(name, size, images, owners[c], windows[c], given[c]) for c in chunks]
            return library(windows).concatenate(outputs)
        samples = point_samples(images, owners, windows, size)
        if name in self.quicker:
            return self.quicker[name](samples, given)
        with torch.inference_mode() if on_host(windows) else torch.no_grad(), full_precision(self.device):
            return as_array(self.nets()[name][0](as_tensor(samples), as_tensor(given)))
