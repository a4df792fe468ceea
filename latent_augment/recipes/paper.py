"""The paper's recipe (section 2.4): encode the object, multiply by A^k, and draw new pixels in its place."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.arrays import Array, as_tensor
from latent_augment.config import GENERATOR_NOISE, VIEW_SIZE, ModelConfig
from latent_augment.model import Model, Moves
from latent_augment.stages.field import fade
from latent_augment.stages.paper_nets import PaperDecoder, PaperEncoder
from latent_augment.views import full_range


class PaperModel(Model):
    draws_pixels = True

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = PaperEncoder(config.latents)
        self.generator = PaperDecoder(config.latents)

    def redraw(self, images: Tensor, windows: Array, moves: Moves) -> Tensor:
        redrawn = images.detach().clone()
        for _, owners, squares, chunk in self._objects(windows, moves):
            for n, (owner, (left, top, side)) in enumerate(zip(owners.tolist(), squares.tolist(), strict=True)):
                self._redraw_window(redrawn[owner], int(left), int(top), int(side), chunk.pick(n))
        return redrawn

    def _redraw_window(self, image: Tensor, left: int, top: int, side: int, move: Moves) -> None:
        height, width = image.shape[1:]
        region = image[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        if not region.numel() or not move.steps:
            return
        margins = [max(overhang, 0) for overhang in (-left, left + side - width, -top, top + side - height)]
        original = F.pad(region[None].to(self.device, torch.float32), margins, mode="replicate")
        view, low, span = full_range(F.interpolate(original, VIEW_SIZE, mode="bilinear", antialias=True))

        latent = as_tensor(self._run("encoder", self.encoder, view.expand(-1, 3, -1, -1)))[0].cpu().numpy()
        latent = self.operators.advance(latent, int(move.motion), float(move.steps), move.noise[GENERATOR_NOISE:])
        inputs = (part[None].astype(np.float32) for part in (latent, move.noise[:GENERATOR_NOISE]))
        drawn = as_tensor(self._run("generator", self.generator, *inputs))
        drawn = low + span * (drawn if len(image) == 3 else drawn.mean(1, keepdim=True))

        blend = F.interpolate(fade(VIEW_SIZE, self.device)[None, None], side, mode="bilinear")
        result = original.lerp(F.interpolate(drawn, side, mode="bilinear"), blend)
        result = F.pad(result, [-margin for margin in margins])[0]
        region.copy_(result if image.is_floating_point() else result.round())
