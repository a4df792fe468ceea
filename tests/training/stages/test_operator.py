import numpy as np
import torch
import torch.nn.functional as F

from latent_augment.stages.operator import OperatorBank
from latent_augment.stages.turns import RADIANS
from latent_augment.training.stages.operator import SHOWN, LatentPairs, calibrate_steps, fit_bank, share_out_lots
from latent_augment.training.stages.regression import bounded, fit_operator, logarithm, residual_root


def alone(values):
    return values


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def known_operator():
    turn = normal(5, 5, seed=1)
    return torch.cat([0.9 * torch.linalg.matrix_exp(0.2 * (turn - turn.T)), normal(5, 1, seed=2)], 1)


def bank_of(rates):
    return OperatorBank(rates[None], torch.zeros(1, len(rates), 0).double())


def test_a_known_operator_and_its_residual_are_recovered():
    latent, weight, spread = normal(20_000, 5), torch.ones(20_000).double(), torch.linspace(0.01, 0.1, 5).double()
    target = F.pad(latent, (0, 1), value=1.0) @ known_operator().T + spread * normal(20_000, 5, seed=3)
    operator = fit_operator(latent, target, weight, 1e-6, alone)
    torch.testing.assert_close(operator, known_operator(), atol=3e-3, rtol=0)
    root = residual_root(operator, latent, target, weight, alone)
    torch.testing.assert_close(root @ root.T, spread.square().diag(), atol=3e-4, rtol=0)


def test_powers_from_the_logarithm_are_the_operators_own():
    bank, latent = bank_of(logarithm(known_operator())), normal(1, 5)
    moved = latent
    for k in (1, 2, 3):
        moved = F.pad(moved, (0, 1), value=1.0) @ known_operator().T
        step = bank(latent, torch.zeros(1, 1), torch.full((1, 1), float(k)), torch.zeros(1, 0))
        torch.testing.assert_close(latent + step, moved, atol=1e-5, rtol=0)


def test_a_growing_operator_is_bounded_and_keeps_its_velocity():
    rates, pivot = logarithm(1.3 * known_operator()), normal(5, seed=4)
    tamed = bounded(rates, pivot, 0.01)
    assert bank_of(rates).spectrum.abs().max() > 1 > bank_of(tamed).spectrum.abs().max()
    torch.testing.assert_close(*(r @ F.pad(pivot, (0, 1), value=1.0) for r in (tamed, rates)))


def test_the_bank_finds_each_kind_of_motion_at_one_unit_a_step():
    kinds = torch.cat([torch.eye(6)[:2], -torch.eye(6)[:2]]).double()
    sizes = 1 + normal(4000, 1, seed=5).abs()
    steps = kinds.repeat(1000, 1) * sizes + 0.05 * normal(4000, 6, seed=6)
    bank = fit_bank(LatentPairs(3 * normal(4000, 6), steps, *[torch.eye(6).double()] * 2), None, alone)
    velocities = bank.logarithms[:, :, -1]
    assert len(velocities) == 4
    assert (torch.cdist(kinds, velocities).amin(1) < 0.05).all()


def test_a_rare_motion_is_drawn_less_often():
    kinds = torch.cat([torch.eye(4)[:2], -torch.eye(4)[:2]]).double().repeat_interleave(torch.tensor([800, 50] * 2), 0)
    pairs = LatentPairs(normal(1700, 4), kinds + 0.02 * normal(1700, 4, seed=6), *[torch.eye(4).double()] * 2)
    assert share_out_lots(fit_bank(pairs, 4, alone), pairs, alone) == [8, 8, 2, 2]


def test_the_frame_rate_does_not_change_the_step():
    latent, steps = 3 * normal(2000, 4), normal(2000, 1, seed=7) * torch.eye(4)[0] + 0.01 * normal(2000, 4, seed=8)
    slow, fast = (
        fit_bank(LatentPairs(latent, gap * steps, *[torch.eye(4).double()] * 2), 2, alone) for gap in (0.2, 1)
    )
    np.testing.assert_allclose(slow.logarithms, fast.logarithms, atol=0.02)


def test_the_default_steps_grow_with_the_real_motions():
    latent, steps = (
        normal(2000, 4),
        normal(2000, 1, seed=7).clamp(-1, 1) * torch.eye(4)[0] + 0.01 * normal(2000, 4, seed=8),
    )
    bank = OperatorBank(
        torch.cat([-0.01 * torch.eye(4), torch.eye(4, 1)], 1)[None].double(), torch.zeros(1, 4, 0).double()
    )
    ranges = [
        calibrate_steps(bank, LatentPairs(latent, size * steps, *[torch.eye(4).double()] * 2), alone, furthest)
        for size, furthest in ((0.9, 8), (4.5, 8), (4.5, 4), (99, 8))
    ]
    assert ranges == [(0.1, 1.0), (0.5, 5.0), (0.4, 4.0), (0.8, 8.0)]


def test_a_motion_that_is_nearly_a_turn_becomes_one_of_four_degrees_a_step():
    kinds = torch.tensor([[1, 0, 0.3, 0], [-1, 0, -0.3, 0], [0, 0, 0, 1.0], [0, 0, 0, -1]]).double()
    steps = kinds.repeat(500, 1) + 0.05 * normal(2000, 4, seed=6)
    metric = 9 * torch.eye(4).double()
    bank = fit_bank(LatentPairs(normal(2000, 4), steps, metric, metric), 4, alone, turns=2)
    moved = bank(torch.zeros(4, 4), torch.arange(4)[:, None], torch.full((4, 1), 5.0), torch.zeros(4, 4))
    turns = moved[moved[:, 0].abs() > 0.3] * RADIANS * SHOWN
    np.testing.assert_allclose(np.degrees(turns[:, 0].sort().values), [-20, 20], rtol=0.06)
    assert turns[:, 1:].abs().max() < 0.01
