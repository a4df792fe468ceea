"""How close a model's draws come to the real later frame, beside copying the frame and warping it at random."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.augment.draw import Moves
from latent_augment.data.batches import Batch, Framing, framed_batch
from latent_augment.data.examples import records_folder
from latent_augment.data.field_errors import flow_error, pixel_error
from latent_augment.data.pairs import TILE_SIZE, build_pairs, choose_runs
from latent_augment.errors import FootageError
from latent_augment.evaluation.finding import finding_scores
from latent_augment.footage.load import Paths, load_footage
from latent_augment.footage.track import Track
from latent_augment.geometry.devices import CPU
from latent_augment.model.base import Model
from latent_augment.model.loading import Weights, load_model

PAIRS, DRAWS, FEWEST_PAIRS = 96, 32, 24
BLOCKS, STUDENT = 8, 2.365  # and Student's t for so many
STEPS = (0.25, 6.0)  # drawn evenly on a log scale, since real changes are of any size
RANDOM_KNOTS, RANDOM_SIZES = (3, 5), (0.004, 0.01, 0.025)  # the best combination on the very pairs is the peer


def evaluate(data: Paths, weights: Weights, *, boxes: Path | None = None, **options: Any) -> dict[str, Any]:
    """The scores on footage that the model has not seen. `options` are those of `load_footage`."""
    (model := load_model(weights, CPU)).check_moves()
    footage = load_footage(
        data, boxes=boxes, locate=None if boxes or options.get("labels") else model.locate_in_array, **options
    )
    if scores := score(model, footage.tracks, records_folder(footage, model.config) / "all.bin"):
        return scores | finding_scores(model, footage.tracks)
    raise FootageError("No two frames can be matched. Give footage in which the object moves a little at a time.")


@torch.no_grad()
def score(model: Model, tracks: Sequence[Track], records: Path) -> dict[str, Any] | None:
    """Mean errors of the best of DRAWS draws, in units of the picture's contrast. None if the tracks give no pair."""
    config, rng = model.config, np.random.default_rng(0)
    if not len(pairs := build_pairs(records, choose_runs(tracks, 4 * PAIRS), config, progress=False)):
        return None
    count = len(pairs := pairs[:: len(pairs) // PAIRS + 1])
    with torch.random.fork_rng(devices=[]):
        as_filmed = Framing(torch.eye(2).expand(2 * count, 2, 2), torch.zeros(2 * count, 2, 1, 1))
        batch = framed_batch(pairs.read(), as_filmed, config)
    earlier, later = batch.tiles.split(count)
    margin = TILE_SIZE * (1 - 1 / config.context) / 2
    windows = model.windows(earlier, torch.tensor([[[margin] * 2 + [TILE_SIZE - margin] * 2]] * count))

    def model_draw() -> Tensor:
        motion = rng.integers(len(model.motions), size=(count, 1))
        steps = np.exp(rng.uniform(np.log(STEPS[0]), np.log(STEPS[1]), (count, 1)))
        moves = Moves(motion, steps, rng.standard_normal((count, 1, model.noise_size), np.float32))
        warp = model.edit(earlier, windows, moves.to(CPU))
        tiles = torch.cat([warp.overlay(earlier, windows) if warp.overlay else earlier, later])
        return _error(batch._replace(tiles=tiles), warp.fields[:, 0])

    def random_draw(knots: int, size: float) -> Tensor:
        return _error(batch, torch.from_numpy(rng.normal(0, size, (count, 2, knots, knots))).float())

    def best(draw: Any, *settings: float) -> Tensor:
        return torch.stack([draw(*settings) for _ in range(DRAWS)]).amin(0)

    copy, ours = _error(batch, torch.zeros(count, 2, 1, 1)), best(model_draw)
    peer = min((best(random_draw, *s) for s in itertools.product(RANDOM_KNOTS, RANDOM_SIZES)), key=torch.mean)
    errors = {"copy": copy, "random_warp": peer, "model": ours}
    return {
        "pairs": count,
        **{name: round(error.mean().item(), 4) for name, error in errors.items()},
        "beats_baselines": bool(ours.mean() < min(copy.mean(), peer.mean())),
        "gains": {name: _gain(errors[name], ours) for name in ("copy", "random_warp")} if count >= FEWEST_PAIRS else {},
    }


def _gain(theirs: Tensor, ours: Tensor) -> list[float]:
    """The share of their error that we remove, and half of its 95% interval. Pairs in a row count as one block."""
    blocks = torch.stack([part.mean() for part in (theirs - ours).tensor_split(BLOCKS)]) / theirs.mean()
    return [round(float(1 - ours.mean() / theirs.mean()), 3), round(float(STUDENT * blocks.std() / BLOCKS**0.5), 3)]


def _error(batch: Batch, backward: Tensor) -> Tensor:
    """The difference between each later tile and the earlier one, read through a backward field of any size."""
    backward = F.interpolate(backward, batch.flow.shape[-1], mode="bicubic", align_corners=True)
    return pixel_error(flow_error(backward.repeat(2, 1, 1, 1), batch), batch)[len(backward) :]
