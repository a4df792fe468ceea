import math

import pytest
import torch

from latent_augment.geometry.devices import CPU
from latent_augment.geometry.fields import cell_centres
from latent_augment.stages.turns import RADIANS, turn_field, turn_tangents

PLACES = cell_centres(8, CPU) / 2
DEPTH = torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(0)) / 3


@pytest.mark.parametrize("angles", [(0.5, 0.0), (0.0, -0.3), (0.4, 0.4), (0.0, 0.0)])
def test_the_field_is_that_of_a_rotation(angles):
    right, down = angles
    rotation = torch.tensor([[0, 0, right], [0, 0, down], [-right, -down, 0]]).matrix_exp()
    moved = torch.einsum("ij,jhw->ihw", rotation, torch.cat([PLACES, DEPTH[0]]))[:2]
    torch.testing.assert_close(turn_field(DEPTH, PLACES, torch.tensor([angles]) / RADIANS)[0], moved - PLACES)


def test_the_tangents_give_the_field_at_their_step_and_near_it():
    step = torch.tensor([[math.radians(25), math.radians(-8)]]) / RADIANS
    tangents, rest = turn_tangents(DEPTH, PLACES, step)
    for near, tolerance in ((step, 1e-6), (1.1 * step, 2e-3)):
        mixed = (near[..., None, None, None] * tangents).sum(1) + rest
        torch.testing.assert_close(mixed, turn_field(DEPTH, PLACES, near), rtol=0, atol=tolerance)
