import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from latent_augment.model.loading import read_model

BANK = read_model("faces").operators
LATENT = torch.linspace(-1, 1, 16)[None]
NOISE = torch.randn(1, 16, generator=torch.Generator().manual_seed(0))
motions, steps = st.integers(0, len(BANK.logarithms) - 1), st.floats(0, 30)


def advance(latent, motion, k):
    return latent + BANK(latent, torch.tensor([[motion]]), torch.tensor([[k]]), NOISE)


@given(motions, steps)
def test_a_step_is_the_power_of_the_operator_with_its_residual(motion, k):
    rates = F.pad(BANK.logarithms[motion], (0, 0, 0, 1))
    rates[:-1, -1] += BANK.residuals[motion] @ NOISE[0].double()
    expected = torch.linalg.matrix_exp(k * rates) @ F.pad(LATENT[0], (0, 1), value=1).double()
    torch.testing.assert_close(advance(LATENT, motion, k)[0], expected[:-1].float(), atol=1e-3, rtol=0)


@given(motions, steps, steps)
def test_powers_add(motion, j, k):
    in_turn = advance(advance(LATENT, motion, j), motion, k)
    torch.testing.assert_close(in_turn, advance(LATENT, motion, j + k), atol=1e-3, rtol=0)


def test_the_zeroth_power_is_the_identity_and_a_tiny_one_is_in_proportion():
    assert torch.equal(advance(LATENT, 0, 0.0), LATENT)
    tiny, small = (advance(0 * LATENT, 0, k) / k for k in (1e-6, 1e-3))
    torch.testing.assert_close(tiny, small, atol=1e-3, rtol=0)


@pytest.mark.parametrize("motion", range(len(BANK.logarithms)))
def test_large_powers_settle(motion):
    torch.testing.assert_close(advance(LATENT, motion, 1e4), advance(LATENT, motion, 1e5))
