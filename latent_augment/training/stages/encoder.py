"""Stage I: an adversarial autoencoder that reconstructs a nearby frame from the difference of two latents."""

import numpy as np
import torch
from torch import Tensor

from latent_augment.data.batches import Batch, Framing, Stills, pair_batch, partners, still_views
from latent_augment.data.examples import Examples
from latent_augment.data.field_errors import depth_error, flow_error, length, without_framing
from latent_augment.geometry.devices import send
from latent_augment.geometry.fields import cell_centres, sample
from latent_augment.model.warping import WarpModel
from latent_augment.stages.discriminator import latent_discriminator
from latent_augment.stages.turns import RELIEF, relief
from latent_augment.training.stages.base import Stage
from latent_augment.training.stages.losses import RECONSTRUCTION_WEIGHTS, reconstruction, refine_step

PAIRS_PER_STILL = 4
# A pair is rebuilt from only this many of the latents, at random. With all of them, a field that fits the picture
# badly could be mended by the others, which an operator's one direction cannot do.
DEPTHS = {False: (1, 1, 1, 2, 2, 3, 4, 6, 10, 16), True: (2, 2, 3, 3, 4, 4, 5, 6, 10, 16)}  # by whether it is rigid


class EncoderStage(Stage):
    """The decoder is the generator without its noise, so Stage III starts from it."""

    weights = RECONSTRUCTION_WEIGHTS | {
        "flow from latents": 1.0,
        "stills": 0.3,
        "relief": 1.0,
        "depth": 2.0,
        "prior": 0.01,
        "discriminator": 1.0,
    }
    learning_rate, cpu_batch_size = 4e-3, 20

    def __init__(self, model: WarpModel, examples: Examples) -> None:
        super().__init__(model.config)
        self.encoder, self.generator = model.encoder, model.generator
        self.generator.noise_gains.requires_grad_(False)
        self.discriminator = latent_discriminator(model.config.latents)
        # Noise makes up the prior's variance in latents that have little to say, so they need not invent any.
        self.blur = torch.nn.Parameter(torch.full((model.config.latents,), 0.8))
        self.pairs = examples.pairs.sampler()
        self.stills = examples.stills.sampler() if len(examples.stills) else None
        self.has_depths = examples.has_depths

    def batch(self, rng: np.random.Generator) -> tuple[Batch, Stills | None]:
        pairs = pair_batch(self.pairs(self.batch_size, rng), self.config, self.device)
        if self.stills is None:
            return pairs, None
        return pairs, still_views(self.stills(self.batch_size // PAIRS_PER_STILL, rng), self.config, self.device)

    def losses(self, batch: tuple[Batch, Stills | None]) -> dict[str, Tensor]:
        pairs, stills = batch
        count = len(pairs.views)
        latent, features = self.encoder(pairs.views if stills is None else torch.cat([pairs.views, stills.views]))
        response = self.generator.response(features)
        step = partners(latent[:count]) - latent[:count]
        choices = torch.tensor(DEPTHS[self.config.rigid])
        depths = send(choices[torch.randint(len(choices), (count, 1))], self.device)
        used = (torch.arange(step.shape[1], device=self.device) < depths).float()
        refined = refine_step(self.generator, response[:count], step, pairs, used)
        result = reconstruction(self.generator(response[:count], refined), pairs)
        result["flow from latents"] = length(flow_error(self.generator(response[:count], step), pairs), pairs.trust)
        if self.config.rigid:  # Turns are large, and would drown all that is not one, such as a smile.
            size = length(without_framing(pairs.flow, pairs.trust, pairs), pairs.trust)
            weight = 1 / (size + size.mean())
            result = {name: loss * (weight / weight.mean()) for name, loss in result.items()}
            depth = self.generator.depth(response)
            if stills is not None and self.has_depths:
                result["depth"] = depth_error(depth[count:], stills)
            else:
                result["relief"] = (relief(depth, self.config.context) / RELIEF).log().square()
        normal, blurred = torch.randn_like(latent), latent + self.blur * torch.randn_like(latent)
        result["discriminator"], result["prior"] = self.discriminator(normal, blurred)
        if stills is not None:
            result["stills"] = self._disagreement(response[count:], stills.framing, refined)
        return result

    def _disagreement(self, response: Tensor, framing: Framing, steps: Tensor) -> Tensor:
        """Two views of one still must move alike under one step, however they are framed and lit."""
        cells = cell_centres(self.config.field_size, response.device)
        other = Framing(partners(framing.linear), partners(framing.shift))
        field = self.generator(response, steps[: len(response) // 2].repeat(2, 1))
        zoom = (other.linear.det() / framing.linear.det()).sqrt()[:, None, None, None]
        same_places = other.vectors_from_tile(framing.to_tile(cells[None]) - other.shift)
        seen = zoom * sample(partners(field).detach(), same_places)
        middle = torch.exp(-3 * cells.square().sum(0))[None, None]
        return length(field - seen, middle / middle.mean())
