"""Stage I: an adversarial autoencoder that reconstructs a nearby frame from the difference of two latents."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from latent_augment.config import FIELD_SIZE
from latent_augment.recipes.warp import WarpModel
from latent_augment.stages.discriminator import latent_discriminator
from latent_augment.stages.field import cell_centres, sample
from latent_augment.training import losses
from latent_augment.training.batches import Batch, Framing, pair_batch, partners, still_views
from latent_augment.training.examples import Examples
from latent_augment.training.stage import Stage

PAIRS_PER_STILL = 4
# A pair is rebuilt from only this many of the latents, at random. With all of them, a field that fits the picture
# badly could be mended by the others, which an operator's one direction cannot do.
DEPTHS = (1, 2, 3, 3, 3, 4, 5, 6, 8, 16)

Stills = tuple[Tensor, Framing]


class EncoderStage(Stage):
    """The decoder is the generator without its noise, so Stage III starts from it."""

    weights: ClassVar = {
        **losses.RECONSTRUCTION_WEIGHTS,
        "flow from latents": 1.0,
        "stills": 0.3,
        "prior": 0.01,
        "discriminator": 1.0,
    }
    learning_rate = 4e-3
    cpu_batch_size = 20

    def __init__(self, model: WarpModel, examples: Examples) -> None:
        super().__init__()
        self.encoder, self.generator, self.located = model.encoder, model.generator, model.config.has_locator
        self.generator.noise_gains.requires_grad_(False)
        self.discriminator = latent_discriminator(model.config.latents)
        # Noise makes up the prior's variance in latents that have little to say, so they need not invent any.
        self.blur = torch.nn.Parameter(torch.full((model.config.latents,), 0.8))
        self.pairs = examples.pairs.sampler()
        self.stills = examples.stills.sampler() if len(examples.stills) else None

    def batch(self, rng: np.random.Generator) -> tuple[Batch, Stills | None]:
        pairs = pair_batch(self.pairs(self.batch_size, rng), self.located, self.device)
        if self.stills is None:
            return pairs, None
        return pairs, still_views(self.stills(self.batch_size // PAIRS_PER_STILL, rng), self.located, self.device)

    def losses(self, batch: tuple[Batch, Stills | None]) -> dict[str, Tensor]:
        pairs, stills = batch
        count = len(pairs.views)
        latent, features = self.encoder(pairs.views if stills is None else torch.cat([pairs.views, stills[0]]))
        shape = self.generator.shape(features)
        step = partners(latent[:count]) - latent[:count]
        depths = torch.tensor(DEPTHS, device=self.device)[torch.randint(len(DEPTHS), (count, 1))]
        used = (torch.arange(step.shape[1], device=self.device) < depths).float()
        with torch.no_grad():
            refined = losses.refine_step(self.generator.bases(shape[:count]), step, pairs, self.located, used)
        field = self.generator(shape[:count], refined)
        unrefined = losses.flow_error(self.generator(shape[:count], step), pairs, self.located)
        discriminator, prior = self.discriminator(
            torch.randn_like(latent), latent + self.blur * torch.randn_like(latent)
        )
        result = {
            **losses.reconstruction(field, pairs, self.located),
            "flow from latents": losses.length(unrefined, pairs.trust),
            "prior": prior,
            "discriminator": discriminator,
        }
        if stills is not None:
            result["stills"] = self._disagreement(shape[count:], stills[1], refined)
        return result

    def _disagreement(self, shape: Tensor, framing: Framing, steps: Tensor) -> Tensor:
        """Two views of one still must move alike under one step, however they are framed and lit."""
        cells = cell_centres(FIELD_SIZE, shape.device)
        other = Framing(partners(framing.linear), partners(framing.shift))
        field = self.generator(shape, steps[: len(shape) // 2].repeat(2, 1))
        zoom = (other.linear.det() / framing.linear.det()).sqrt()[:, None, None, None]
        seen = zoom * sample(
            partners(field).detach(), other.vectors_from_tile(framing.to_tile(cells[None]) - other.shift)
        )
        middle = torch.exp(-3 * cells.square().sum(0))[None, None]
        return losses.length(field - seen, middle / middle.mean())
