"""How close a model's draws come to the real later frame, beside copying the frame and warping it at random."""

import itertools
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.config import FIELD_SIZE
from latent_augment.model import Model, Moves
from latent_augment.training import losses
from latent_augment.training.batches import Batch, Framing, framed_batch
from latent_augment.training.pairs import TILE_SIZE
from latent_augment.training.records import Records

PAIRS = 96
DRAWS = 32
STEPS = (0.25, 6.0)  # drawn evenly on a log scale, since real changes are of any size
RANDOM_KNOTS, RANDOM_SIZES = (3, 5), (0.004, 0.01, 0.025)  # the best combination on the very pairs is the peer


@torch.no_grad()
def score(model: Model, pairs: Records) -> dict[str, Any]:
    """Mean errors of the best of DRAWS draws, in units of the picture's contrast. Lower is better."""
    records, rng = pairs[:: len(pairs) // PAIRS + 1].read(), np.random.default_rng(0)
    count, located = len(records), model.config.has_locator
    batch = framed_batch(records, Framing(torch.eye(2).expand(2 * count, 2, 2), torch.zeros(2 * count, 2, 1, 1)))
    earlier = batch.tiles[:count]
    margin = TILE_SIZE * (1 - 1 / model.config.context) / 2
    windows = model.windows_around(np.array([[[margin] * 2 + [TILE_SIZE - margin] * 2]] * count, np.float32))
    still = torch.zeros(count, 2, FIELD_SIZE, FIELD_SIZE)

    def model_draw() -> Tensor:
        motion = rng.integers(len(model.motions), size=(count, 1))
        steps = np.exp(rng.uniform(np.log(STEPS[0]), np.log(STEPS[1]), (count, 1)))
        moves = Moves(motion, steps, rng.standard_normal((count, 1, model.noise_size), np.float32))
        if model.draws_pixels:
            tiles = torch.cat([model.redraw(earlier, windows, moves), batch.tiles[count:]])
            return _error(batch._replace(tiles=tiles), still, located)
        return _error(batch, model.warp(earlier, windows, moves).fields[:, 0], located)

    def random_draw(knots: int, size: float) -> Tensor:
        shifts = torch.from_numpy(rng.normal(0, size, (count, 2, knots, knots))).float()
        return _error(batch, F.interpolate(shifts, FIELD_SIZE, mode="bicubic", align_corners=True), located)

    copy = _error(batch, still, located).mean().item()
    ours = _best([model_draw() for _ in range(DRAWS)])
    peer = min(
        _best([random_draw(*setting) for _ in range(DRAWS)])
        for setting in itertools.product(RANDOM_KNOTS, RANDOM_SIZES)
    )
    errors = {"copy": round(copy, 4), "random_warp": round(peer, 4), "model": round(ours, 4)}
    return {"pairs": count, **errors, "beats_baselines": ours < min(copy, peer)}


def _best(errors: list[Tensor]) -> float:
    return torch.stack(errors).amin(0).mean().item()


def _error(batch: Batch, backward: Tensor, located: bool) -> Tensor:
    """The difference between each later tile and the earlier one, read through a backward field."""
    error = losses.flow_error(backward.repeat(2, 1, 1, 1), batch, located)
    return losses.pixel_error(error, batch)[len(backward) :]
