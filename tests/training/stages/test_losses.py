from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from latent_augment.data.batches import Batch, Framing
from latent_augment.data.field_errors import UNITS
from latent_augment.geometry.fields import cell_centres
from latent_augment.training.stages.losses import reconstruction, refine_step, roughness

CELLS = cell_centres(32, torch.device("cpu"))

LINEAR = SimpleNamespace(bases=lambda fields, _: (fields, 0.0))  # a generator whose response is its fields


def smooth(*shape, seed=0):
    return F.interpolate(torch.randn(*shape, 6, 6, generator=torch.Generator().manual_seed(seed)), 96, mode="bicubic")


def batch_of(flow, located=False, tiles=None):
    framing = Framing(torch.eye(2).expand(2, 2, 2), torch.zeros(2, 2, 1, 1))
    trust = F.pad(torch.full((2, 1, 16, 16), 4.0), (8, 8, 8, 8))
    return Batch(None, tiles, framing, flow, trust, (trust == 0).float(), located)


def shifted_pair(located):
    """The second tile is the first, moved 6 of its 96 pixels to the right."""
    tile, flow = 0.5 + 0.1 * smooth(1, 1), torch.zeros(2, 2, 32, 32)
    flow[0, 0], flow[1, 0] = 6 / 96, -6 / 96
    return batch_of(flow, located, torch.cat([tile, tile.roll(6, -1)]))


def test_the_true_field_has_no_loss_and_no_motion_has_the_flows_length():
    batch = shifted_pair(located=False)
    true, still = reconstruction(batch.flow, batch), reconstruction(0 * batch.flow, batch)
    assert true["flow"].tolist() == pytest.approx([0.1, 0.1]) and true["pixels"].max() < 1e-4
    assert still["flow"].tolist() == pytest.approx([UNITS * 6 / 96] * 2, abs=0.01) and still["pixels"].min() > 0.05


def test_a_shift_and_a_zoom_cost_a_located_object_nothing_but_a_shear_does():
    batch = shifted_pair(located=True)
    assert reconstruction(0.02 + 0.05 * CELLS.expand(2, -1, -1, -1), batch)["flow"].max() < 0.101
    assert reconstruction(0.05 * CELLS.flip(0).expand(2, -1, -1, -1), batch)["flow"].min() > 1


def test_a_turn_is_free_only_for_objects_at_any_heading_and_moving_scenery_costs():
    batch, turn = shifted_pair(located=True), 0.05 * torch.stack([-CELLS[1], CELLS[0]]).expand(2, -1, -1, -1)
    assert (
        reconstruction(turn, batch._replace(turned=True))["flow"].max()
        < 0.101
        < reconstruction(turn, batch)["flow"].min()
    )
    assert (
        reconstruction(turn * (1 - batch.scenery), batch)["scenery"].max()
        < 0.1
        < reconstruction(turn, batch)["scenery"].min()
    )


def test_a_linear_field_has_slope_and_no_curvature():
    slope, curvature = roughness(0.1 * CELLS[None])
    assert slope.item() == pytest.approx(0.1 * 2 / 32 * UNITS, rel=1e-3) and curvature.item() < 0.002


@pytest.mark.parametrize("located", [False, True])
def test_refining_recovers_the_step_that_made_the_flow_with_the_latents_allowed(located):
    bases = 0.02 * F.avg_pool2d(smooth(2, 8, seed=1), 6).unflatten(1, (4, 2))
    step = torch.tensor([[1.0, -2, 0.5, 0], [0, 0.3, 0, 1]])
    flow = F.interpolate((step[..., None, None, None] * bases).sum(1), 32) + located * (0.03 - 0.02 * CELLS)
    batch, guess = batch_of(flow, located), torch.zeros(2, 4)
    torch.testing.assert_close(refine_step(LINEAR, bases, guess, batch), step, atol=0.1, rtol=0)
    partly = refine_step(LINEAR, bases, guess + 1, batch, torch.tensor([[1.0, 1, 0, 0]] * 2))
    assert not partly[:, 2:].any() and partly[0, 1] < -1


def test_refining_keeps_the_encoders_step_where_the_flow_says_nothing():
    step = torch.tensor([[1.0, 2], [3, 4]])
    torch.testing.assert_close(
        refine_step(LINEAR, torch.zeros(2, 2, 2, 16, 16), step, batch_of(torch.zeros(2, 2, 32, 32))), step
    )
