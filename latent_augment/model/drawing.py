"""The paper's recipe (section 2.4): encode the object, multiply by A^k, and draw new pixels in its place."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.config import ModelConfig
from latent_augment.geometry.devices import full_precision
from latent_augment.geometry.fields import fade
from latent_augment.geometry.views import full_range
from latent_augment.geometry.warp import Redraw, Warp
from latent_augment.model.base import Model
from latent_augment.stages.paper_nets import PaperDecoder, PaperEncoder


class PaperModel(Model):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder, self.generator = PaperEncoder(config), PaperDecoder(config)

    def edit(self, images: Tensor, windows: Tensor, moves: Tensor, outlines: Tensor | None = None) -> Warp:
        still = windows.new_zeros(*windows.shape[:2], 2, 2, 2)
        return Redraw(windows, still, size=tuple(images.shape[2:]), overlay=functools.partial(self._draw_over, moves))

    @torch.no_grad()
    def _draw_over(self, moves: Tensor, images: Tensor, windows: Tensor) -> Tensor:
        drawn = images.clone(memory_format=torch.contiguous_format)
        pictures = drawn.view(-1, drawn.shape[-3] if drawn.ndim > 3 else 1, *drawn.shape[-2:])[:, :3]
        for n, picture in enumerate(pictures):  # A clip's frames share its moves.
            squares, own = (part[n * len(part) // len(pictures)] for part in (windows, moves))
            for (left, top, side), move in zip(squares.int().tolist(), own, strict=True):
                with full_precision(self.device):
                    self._draw_window(picture, left, top, side, move[None])
        return drawn

    def _draw_window(self, image: Tensor, left: int, top: int, side: int, move: Tensor) -> None:
        motion, steps, noise, residual = self._split(move)
        (height, width), size = image.shape[1:], self.config.view_size
        region = image[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        if not region.numel() or not steps:
            return
        margins = [max(overhang, 0) for overhang in (-left, left + side - width, -top, top + side - height)]
        original = F.pad(region[None].to(self.device, torch.float32), margins, mode="replicate")
        view, low, span = full_range(F.interpolate(original, size, mode="bilinear", antialias=True))

        latent = self.encoder(view.expand(-1, 3, -1, -1))
        drawn = self.generator(latent + self.operators(latent, motion, steps, residual), noise)
        drawn = low + span * (drawn if len(image) == 3 else drawn.mean(1, keepdim=True))

        blend = F.interpolate(fade(size, self.device)[None, None], side, mode="bilinear")
        result = original.lerp(F.interpolate(drawn, side, mode="bilinear"), blend)
        result = F.pad(result, [-margin for margin in margins])[0]
        region.copy_(result if image.is_floating_point() else result.round())
