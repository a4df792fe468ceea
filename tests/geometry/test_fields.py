import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_augment.geometry.fields import cell_centres, fade, finished, invert, sample, without_folds

CPU = torch.device("cpu")


def random_field(seed, size, knots):
    noise = torch.randn(1, 2, knots, knots, generator=torch.Generator().manual_seed(seed))
    return size * F.interpolate(noise, 32, mode="bicubic") * fade(32, CPU)


def test_the_inverse_undoes_a_gentle_field():
    forward = random_field(0, 0.015, 4)
    backward = invert(forward)
    left = backward + sample(forward, cell_centres(32, CPU) + 2 * backward)
    assert left.abs().mean() < 0.03 * forward.abs().mean()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0.01, 2), st.integers(3, 32))
def test_no_field_comes_out_folded_or_moving_at_its_rim(seed, size, knots):
    field = without_folds(invert(random_field(seed, size, knots)))
    positions = cell_centres(256, CPU) + 2 * F.interpolate(field, 256, mode="bilinear")[0]
    across, down = positions.diff(dim=2)[:, 1:], positions.diff(dim=1)[..., 1:]
    assert (across[0] * down[1] - across[1] * down[0]).min() > 0
    assert not field[..., [0, -1]].any()
    assert not field[..., [0, -1], :].any()


def test_a_gentle_field_is_not_scaled():
    field = random_field(1, 0.01, 4)
    assert torch.equal(without_folds(field), field)


def test_each_field_of_a_batch_is_relaxed_as_it_would_be_alone():
    fields = [random_field(seed, size, 8) for seed, size in enumerate([0.005, 0.2, 0.005, 0.005, 0.4])]
    together = without_folds(torch.cat(fields))
    torch.testing.assert_close(together, torch.cat([without_folds(field) for field in fields]))
    assert [torch.equal(after, before[0]) for after, before in zip(together, fields, strict=True)] == [1, 0, 1, 1, 0]


def test_a_fold_in_one_place_does_not_slow_the_rest():
    field = random_field(0, 0.01, 4)
    torn = field.clone()
    torn[0, 0, 8, 8] += 0.06
    assert torch.equal(without_folds(torn)[..., 16:, :], field[..., 16:, :])


def test_motion_dies_beside_the_outline():
    outline = torch.zeros(1, 1, 32, 32)
    outline[..., 10:22, 8:24] = 1
    forward = torch.full((1, 2, 32, 32), 0.01)
    field = finished(forward, outline)
    torch.testing.assert_close(field[..., 12:20, 10:22], -forward[..., 12:20, 10:22])
    field[..., 9:23, 7:25] = 0
    assert not field.any()
