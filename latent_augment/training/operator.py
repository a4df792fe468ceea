"""Stage II: find the kinds of motion among the pairs, and fit equation 1 to each."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.config import FIELD_SIZE, STEP_DISPLACEMENT
from latent_augment.recipes.warp import WarpModel
from latent_augment.stages.field import cell_centres
from latent_augment.stages.operator import OperatorBank
from latent_augment.training.batches import Framing, framed_batch, partners
from latent_augment.training.examples import Examples
from latent_augment.training.losses import refine_step
from latent_augment.training.regression import Total, bounded, fit_operator, logarithm, residual_root

MAX_PAIRS = 6000  # on each rank
MOTIONS = 12
SAME_MOTION = 0.9  # the cosine above which two kinds of motion are merged
RIDGE = 2.0  # towards the identity, relative to the latents' variance
MIN_DECAY = 0.01  # for each step, in every direction: it bounds A^k
MIN_REACH = 4.0  # steps: a motion with a smaller range, such as a smile, goes more slowly
RESIDUAL_SHARE = 0.5


class LatentPairs(NamedTuple):
    latent: Tensor  # (N, latents), float64
    step: Tensor  # (N, latents), to the partner's latent
    metric: Tensor  # (latents, latents): step @ metric @ step is the squared displacement, in steps


@torch.no_grad()
def encode_pairs(model: WarpModel, examples: Examples, total: Total) -> LatentPairs:
    config, draw = model.config, examples.pairs.sampler()
    rng = np.random.default_rng(torch.initial_seed())
    inside = cell_centres(FIELD_SIZE // 2, model.device).abs().amax(0) < 1 / config.context
    latents, steps, grams = [], [], []
    for _ in range(-(-min(MAX_PAIRS, 2 * len(examples.pairs)) // 32)):
        batch = framed_batch(draw(32, rng), Framing.random(32, 0.0, model.device))  # only mirrored
        latent, features = model.encoder(batch.views)
        bases = model.generator.bases(model.generator.shape(features))
        latents.append(latent)
        steps.append(refine_step(bases, partners(latent) - latent, batch, config.has_locator))
        moved = bases[..., inside] * (config.context / STEP_DISPLACEMENT)
        moved = (moved - moved.mean(-1, keepdim=True)).flatten(2)
        grams.append((moved @ moved.mT).mean(0) / inside.sum())
    metric = total(torch.stack(grams).sum(0).cpu().double()) / total(torch.tensor(float(len(grams))))
    return LatentPairs(torch.cat(latents).cpu().double(), torch.cat(steps).cpu().double(), metric)


def fit_bank(pairs: LatentPairs, motions: int | None, total: Total) -> OperatorBank:
    """One operator for each kind of motion, the commonest first. By default, kinds that are alike are merged."""
    root = torch.linalg.cholesky(pairs.metric + 1e-6 * pairs.metric.trace() * torch.eye(len(pairs.metric)))
    size = (pairs.step @ root).norm(dim=1).clamp(min=1e-9)
    # The direction of a small step is mostly noise.
    weight = size.square() / (size.square() + (_mean(size, torch.ones_like(size), total) / 2).square())
    directions = pairs.step @ root / size[:, None]
    centres = _cluster(directions, weight, motions, total)
    cosine, kind = (directions @ centres.T).max(1)
    fits = [
        _fit_motion(pairs, size, root @ centre, weight * (kind == number) * cosine.clamp(min=0) ** 4, root, total)
        for number, centre in enumerate(centres)
    ]
    return OperatorBank(*(torch.stack(part).numpy() for part in zip(*fits, strict=True)))


def _mean(values: Tensor, weight: Tensor, total: Total) -> Tensor:
    return total(weight @ values) / total(weight.sum())


def _fit_motion(
    pairs: LatentPairs, size: Tensor, along: Tensor, weight: Tensor, root: Tensor, total: Total
) -> tuple[Tensor, Tensor]:
    """One motion's logarithm and residual. `latent @ along` is the progress of this motion, in steps."""
    # Every pair's step is scaled to one unit, so that the frame rate does not matter.
    latent, target = pairs.latent, pairs.latent + pairs.step / size[:, None]
    operator = fit_operator(latent, target, weight, RIDGE, total)
    residual = residual_root(operator, latent, target, weight, total)

    everyone = torch.ones_like(weight)
    centre = _mean(latent, everyone, total)
    rates = logarithm(operator)
    rates = rates / ((rates[:, :-1] @ centre + rates[:, -1]) @ root).norm()
    velocity = rates[:, :-1] @ centre + rates[:, -1]

    # Slow down towards the furthest state seen, so that large k saturates there.
    spread = _mean(((latent - centre) @ along).square(), everyone, total).sqrt()
    reach = torch.maximum(3 * spread, 3 * _mean(size.square(), weight, total).sqrt())
    rates = rates - torch.outer(velocity, torch.cat([along, -(centre @ along)[None]])) / reach
    speed = (reach / MIN_REACH).clamp(max=1)
    return bounded(speed * rates, centre, MIN_DECAY), speed * RESIDUAL_SHARE * residual


def _cluster(directions: Tensor, weight: Tensor, count: int | None, total: Total) -> Tensor:
    """Spherical k-means, started from both ends of each principal axis so that small motions get their share."""
    axes = torch.linalg.eigh(total(directions.T * weight @ directions)).eigenvectors.T.flip(0)
    centres = torch.stack([axes, -axes], 1).flatten(0, 1)[: count or MOTIONS]
    for _ in range(30):
        members = F.one_hot((directions @ centres.T).argmax(1), len(centres)).T * weight
        shares, order = total(members.sum(1)).sort(descending=True)
        centres = F.normalize(total(members @ directions), dim=1)[order][shares > 0.002 * shares.sum()]
        if count is None:
            centres = centres[~((centres @ centres.T).tril(-1) > SAME_MOTION).any(1)]
    return centres
