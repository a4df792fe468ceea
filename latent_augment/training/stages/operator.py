"""Stage II: find the kinds of motion among the pairs, and fit equation 1 to each."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from latent_augment.data.batches import Framing, framed_batch, partners
from latent_augment.data.examples import Examples
from latent_augment.geometry.fields import cell_centres
from latent_augment.model.warping import WarpModel
from latent_augment.stages.operator import OperatorBank
from latent_augment.stages.turns import RADIANS, TURNS
from latent_augment.training.stages.losses import refine_step
from latent_augment.training.stages.regression import (
    Total,
    bounded,
    covariance_root,
    fit_operator,
    logarithm,
    residual_root,
)

STEP_DISPLACEMENT = 0.024  # of the object's size, RMS, by one step
MAX_PAIRS = 16_000  # on each rank
BATCH, METRIC_BATCHES = 32, 60
MOTIONS = 12
RAREST = 0.08  # by default, a kind of motion with less than this of the commonest one's share is dropped
MOST_LOTS = 8  # of one motion, in the default draw
MIN_MEMBERS = 3  # pairs
RIDGE = 2.0  # towards the identity, relative to the latents' variance
MIN_DECAY = 0.01  # for each step, in every direction: it bounds A^k
REACH = (6.0, 2.0)  # a motion's range, in spreads of the latents along it plus sizes of its real steps
MIN_REACH = 4.0  # steps: a class whose widest motion has a smaller range moves more slowly
RESIDUAL_SHARE = 0.8
LIKE_A_TURN = 0.85  # the cosine between a motion and a turn in depth, from which it is taken for one
DEGREES, AT_STEPS = 4.0, 5  # a step of such a turn, on average over so many
SWAY = 1.5  # degrees in a step of any other motion, as a standard deviation
BESIDE_TURNS = 0.5  # the power of such a motion's share of the widest range, which is a turn's and would dwarf it
SHOWN = 0.89  # of a turn's angle, in an object's landmarks: a field is smoother than the depth that it stands for
TURN_REACH = (40.0, 90.0)  # degrees from the mean pose, at which it levels off
LARGEST_REAL = 0.995  # the quantile of the pairs' sizes that the default steps reach
STEP_LADDER = (0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0)  # beyond it, a warp stretches
WITHIN_OUTLINE = 4.0  # steps: beyond them, an object is squashed against the scenery, which stands still


class LatentPairs(NamedTuple):
    latent: Tensor  # (N, latents), float64
    step: Tensor  # (N, latents), to the partner's latent
    metric: Tensor  # (latents, latents): step @ metric @ step is the squared displacement, in steps
    mirror: Tensor  # (latents, latents): the same product, between a field and the mirror image of one


class _Kind(NamedTuple):
    weight: Tensor  # (N,) how much each pair is of this kind of motion
    along: Tensor  # latent @ along is its progress, in steps
    reach: float


def fit_operators(
    model: WarpModel, examples: Examples, motions: int | None, total: Total
) -> tuple[OperatorBank, list[int]]:
    """The bank, and each motion's lots in the default draw. The model also gets default steps that suit the pairs."""
    bank = fit_bank(pairs := encode_pairs(model, examples, total), motions, total, model.generator.turns)
    steps = calibrate_steps(bank, pairs, total, WITHIN_OUTLINE if model.outliner else STEP_LADDER[-1])
    model.config = dataclasses.replace(model.config, default_steps=steps, default_skew=1.0)
    return bank, share_out_lots(bank, pairs, total)


def share_out_lots(bank: OperatorBank, pairs: LatentPairs, total: Total) -> list[int]:
    """At least one for each motion, and otherwise in proportion to the RMS of the real steps that are nearest to it."""
    middle = _mean(pairs.latent, torch.ones_like(pairs.latent[:, 0]), total)
    velocities = bank.logarithms[..., :-1].double() @ middle + bank.logarithms[..., -1]
    along = velocities @ pairs.metric
    progress = (pairs.step @ along.T / (along * velocities).sum(1).sqrt()).relu()
    sizes = total((progress.square() * (progress == progress.amax(1, keepdim=True))).sum(0)).sqrt()
    return (MOST_LOTS * sizes / sizes.max()).round().clamp(min=1).long().tolist()


def calibrate_steps(bank: OperatorBank, pairs: LatentPairs, total: Total, furthest: float) -> tuple[float, float]:
    """The range that ends where the commonest motions are as large as the largest of the real ones."""

    def sizes(steps: Tensor) -> Tensor:
        return ((steps.double() @ pairs.metric) * steps).sum(1).sqrt()

    def mean(value: Tensor) -> float:
        return float(total(value) / total(torch.ones_like(value)))

    real, latent = mean(sizes(pairs.step).quantile(LARGEST_REAL)), pairs.latent[:: len(pairs.latent) // 256 + 1]
    motion, noise = (
        torch.arange(len(latent))[:, None] % min(2, len(bank.logarithms)),
        torch.zeros(len(latent), bank.residuals.shape[-1]),
    )
    reached = [mean(sizes(bank(latent, motion, torch.full(motion.shape, k), noise)).median()) for k in STEP_LADDER]
    high = next(k for k, size in zip(STEP_LADDER, reached, strict=True) if size >= real or k >= furthest)
    return high / 10, high


@torch.no_grad()
def encode_pairs(model: WarpModel, examples: Examples, total: Total) -> LatentPairs:
    config, draw = model.config, examples.pairs.sampler()
    rng = np.random.default_rng(torch.initial_seed())
    latents, steps, grams = [], [], []
    for number in range(-(-min(MAX_PAIRS, 2 * len(examples.pairs)) // BATCH)):
        batch = framed_batch(draw(BATCH, rng), Framing.random(BATCH, 0.0, config, model.device), config)
        latent, response = _encode(model, batch.views)
        latents.append(latent)
        steps.append(refine_step(model.generator, response, partners(latent) - latent, batch))
        if number < METRIC_BATCHES:
            bases = model.generator.bases(response)[0]
            reflected = model.generator.bases(_encode(model, batch.views.flip(-1))[1])[0].flip(-1)
            reflected[:, :, 0] *= -1
            own, other = (_on_object(fields, config.context) for fields in (bases, reflected))
            grams.append(torch.stack([own @ own.mT, own @ (other if config.mirrored else own).mT]).mean(1))
    metric, mirror = total(sum(grams, torch.tensor(0.0)).cpu().double()) / total(torch.tensor(float(len(grams))))
    return LatentPairs(torch.cat(latents).cpu().double(), torch.cat(steps).cpu().double(), metric, mirror)


def _encode(model: WarpModel, views: Tensor) -> tuple[Tensor, Tensor]:
    latent, features = model.encoder(views)
    return latent, model.generator.response(features)


def _on_object(bases: Tensor, context: float) -> Tensor:
    """Each latent's field over the object, less its mean, as a vector whose length is its RMS displacement in steps."""
    inside = bases[..., cell_centres(bases.shape[-1], bases.device).abs().amax(0) < 1 / context]
    return (inside - inside.mean(-1, keepdim=True)).flatten(2) * (context / STEP_DISPLACEMENT / inside.shape[-1] ** 0.5)


def fit_bank(pairs: LatentPairs, motions: int | None, total: Total, turns: int = 0) -> OperatorBank:
    """One operator for each kind of motion, the commonest first.

    The widest motion moves one unit in a step. The others, such as a smile, cover the same share of their own range.
    One that is nearly a turn in depth, which the first `turns` latents make, becomes just that, by DEGREES in a step.
    """
    root = torch.linalg.cholesky(pairs.metric + 1e-6 * pairs.metric.trace() * torch.eye(len(pairs.metric)))
    size = (pairs.step @ root).norm(dim=1).clamp(min=1e-9)
    # The direction of a small step is mostly noise.
    weight = size.square() / (size.square() + (_mean(size, torch.ones_like(size), total) / 2).square())
    directions = pairs.step @ root / size[:, None]
    unroot = torch.linalg.inv(root)
    centres = _kinds(directions, weight, unroot @ (pairs.mirror + pairs.mirror.T) @ unroot.T, motions, total)
    cosine, kind = (directions @ centres.T).max(1)
    members = (kind == torch.arange(len(centres))[:, None]) * weight * cosine**4
    middle = _mean(pairs.latent, torch.ones_like(weight), total)
    kinds = [
        _Kind(own, root @ centre, _reach((pairs.latent - middle) @ root @ centre, size, own, total))
        for centre, own in zip(centres, members, strict=True)
        if total(own.count_nonzero()) >= MIN_MEMBERS
    ]
    widest = max(MIN_REACH, *(kind.reach for kind in kinds))
    # Every pair's step is scaled to one unit, so that the frame rate does not matter.
    unit = pairs._replace(step=pairs.step / size[:, None])
    fits, as_turns = [], [_as_turn(unit, kind, middle, total) if turns else None for kind in kinds]
    has_turns = any(as_turns)
    for kind, turn in zip(kinds, as_turns, strict=True):
        speed = (kind.reach / widest) ** (BESIDE_TURNS if has_turns else 1)
        rates, residual = turn or _fit_motion(unit, kind, speed, middle, total)
        fits.append((rates, _with_sway(residual) if has_turns and not turn else residual))
    return OperatorBank(*(torch.stack(part) for part in zip(*fits, strict=True)))


def _with_sway(residual: Tensor) -> Tensor:
    """An object that turns is seldom quite still while it does something else, however small that is."""
    sway = torch.eye(len(residual), TURNS, dtype=residual.dtype) * math.radians(SWAY) / RADIANS
    return covariance_root(residual @ residual.T + sway @ sway.T)


def _as_turn(pairs: LatentPairs, kind: _Kind, middle: Tensor, total: Total) -> tuple[Tensor, Tensor] | None:
    """The motion as a pure turn, if it is nearly one."""
    sizes = pairs.metric.diagonal()[:TURNS].sqrt()  # of a unit of each angle, in steps
    cosines = kind.along[:TURNS] / sizes
    axis = int(cosines.abs().argmax())
    degree = float(sizes[axis]) * math.radians(1) / RADIANS / SHOWN
    if cosines[axis].abs() < LIKE_A_TURN:
        return None
    angles = torch.linalg.solve(pairs.metric[:TURNS, :TURNS], (pairs.step @ pairs.metric[:, :TURNS]).T).T
    step, along = torch.zeros_like(pairs.step), torch.zeros_like(kind.along)
    step[:, :TURNS], along[axis] = angles, cosines[axis].sign() * sizes[axis]
    step[:, 1 - axis] -= _mean(step[:, 1 - axis], kind.weight, total)
    reach = min(max(kind.reach / degree, TURN_REACH[0]), TURN_REACH[1])
    speed = -reach / AT_STEPS * math.log(1 - AT_STEPS * DEGREES / reach)
    pure = _Kind(kind.weight, along, reach * degree)
    return _fit_motion(pairs._replace(step=step), pure, speed * degree, middle, total, ridge=100 * RIDGE)


def _mean(values: Tensor, weight: Tensor, total: Total) -> Tensor:
    return total(weight @ values) / total(weight.sum())


def _reach(progress: Tensor, size: Tensor, weight: Tensor, total: Total) -> float:
    """How far a motion goes, in steps: by the states seen along it, and by the size of its real steps."""
    spread, stride = _mean(progress.square(), torch.ones_like(weight), total), _mean(size.square(), weight, total)
    return float(REACH[0] * spread.sqrt() + REACH[1] * stride.sqrt())


def _fit_motion(
    pairs: LatentPairs, kind: _Kind, speed: float, middle: Tensor, total: Total, ridge: float = RIDGE
) -> tuple[Tensor, Tensor]:
    """One motion's logarithm and residual, calibrated so that the mean latent moves `speed` units in a step."""
    latent, target = pairs.latent, pairs.latent + pairs.step
    operator = fit_operator(latent, target, kind.weight, ridge, total)
    residual = residual_root(operator, latent, target, kind.weight, total)
    rates = logarithm(operator)
    velocity = rates[:, :-1] @ middle + rates[:, -1]
    # Slow down towards the furthest state seen, so that large k saturates there.
    progress = torch.cat([kind.along, -(middle @ kind.along)[None]])
    rates = (rates - torch.outer(velocity, progress) / kind.reach) / (velocity @ pairs.metric @ velocity).sqrt()
    return bounded(speed * rates, middle, MIN_DECAY), speed * RESIDUAL_SHARE * residual


def _kinds(directions: Tensor, weight: Tensor, mirror: Tensor, count: int | None, total: Total) -> Tensor:
    """Both ends of the axes along which pairs move, the commonest first.

    The principal axes are turned until each pair lies near one of them (quartimax). k-means instead gives blends,
    such as a nod with a tilt, which nobody can name. Motions that are their own mirror image (a nod) are kept apart
    from those that reverse in a mirror (a turn).
    """
    signs, sides = torch.linalg.eigh(mirror)
    mirror, moments = sides * signs.sign() @ sides.T, total(directions.T * weight @ directions)
    axes = torch.linalg.eigh(moments + mirror @ moments @ mirror).eigenvectors
    principal = axes.flip(1)[:, : -(-(count or MOTIONS) // 2)]
    coordinates, turn = directions @ principal, torch.eye(principal.shape[1], dtype=axes.dtype)
    even = (principal.T @ mirror @ principal).diagonal() > 0
    for _ in range(100):
        gradient = total(coordinates.T * weight @ (coordinates @ turn) ** 3)
        left, _, right = torch.linalg.svd(gradient * (even[:, None] == even))
        turn = left @ right
    shares, order = total(weight @ (coordinates @ turn).square()).sort(descending=True)
    found = (principal @ turn).T[order][shares > (1e-4 if count else RAREST) * shares[0]]
    return torch.stack([found, -found], 1).flatten(0, 1)[:count]
