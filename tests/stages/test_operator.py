import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_augment.checkpoint import read_model

BANK = read_model("faces").operators
LATENTS = BANK.logarithms.shape[1]
motions = st.integers(0, len(BANK) - 1)
steps = st.floats(0, 30)
quick = settings(max_examples=30, derandomize=True, deadline=None)


def square(top_rows):
    return np.vstack([top_rows, np.eye(LATENTS + 1)[-1]])


@quick
@given(motions, steps, steps)
def test_powers_add(motion, j, k):
    product = square(BANK.power(motion, j)) @ square(BANK.power(motion, k))
    np.testing.assert_allclose(product, square(BANK.power(motion, j + k)), atol=1e-8)


@quick
@given(motions, steps, steps)
def test_powers_add_with_a_residual(motion, j, k):
    noise = np.random.default_rng(0).normal(size=BANK.residuals.shape[-1])
    latent = np.linspace(-1, 1, LATENTS)
    in_turn = BANK.advance(BANK.advance(latent, motion, j, noise), motion, k, noise)
    np.testing.assert_allclose(in_turn, BANK.advance(latent, motion, j + k, noise), atol=1e-8)


def test_the_zeroth_power_is_the_identity():
    assert np.array_equal(BANK.power(0, 0.0), np.eye(LATENTS, LATENTS + 1))


def test_large_powers_settle():
    assert np.abs(BANK.spectrum()).max() < 1
    for motion in range(len(BANK)):
        np.testing.assert_allclose(BANK.power(motion, 1e4), BANK.power(motion, 1e6), atol=1e-9)


@pytest.mark.parametrize("steps", [[2.5], [2.5, 2.5, 2.5], [0.5, 3.0, 7.0]])
def test_step_matrices_agree_with_advancing_a_latent(steps):
    rng = np.random.default_rng(0)
    motion, noise = np.arange(len(steps)) // 2, rng.normal(size=(len(steps), BANK.residuals.shape[-1]))
    latent = rng.normal(size=LATENTS)
    states = np.column_stack([np.tile(latent, (len(steps), 1)), np.ones(len(steps)), noise])
    moved = latent + (BANK.step_matrices(motion, np.array(steps)) @ states[..., None])[..., 0]
    expected = [BANK.advance(latent, *draw) for draw in zip(motion, steps, noise, strict=True)]
    np.testing.assert_allclose(moved, expected, atol=1e-4)


def test_a_fixed_power_is_computed_once(monkeypatch):
    bank, calls = BANK.select([0, 1]), []
    original = type(bank)._step_matrices
    monkeypatch.setattr(type(bank), "_step_matrices", lambda *arguments: calls.append(1) or original(*arguments))
    for _ in range(5):
        bank.step_matrices(np.array([1]), np.array([2.5]))
    assert len(calls) == 1
