from types import SimpleNamespace

import numpy as np
import pytest

from latent_augment.errors import FootageError
from latent_augment.trial.statistics import FOLDS, Splits, paired_cut


def pictures(groups, each=3, classes=1):
    return [SimpleNamespace(group=f"g{n // each}", category=n // each % classes) for n in range(groups * each)]


def test_folds_keep_groups_whole_and_test_every_picture_and_class():
    splits = Splits(data := pictures(12, classes=3), None, seed=0)
    rounds = [splits.rows(n, confirms=False) for n in range(FOLDS)]
    assert sorted(np.concatenate([tested for _, tested in rounds])) == list(range(len(data)))
    for learnt, tested in rounds:
        assert not set(splits.groups[learnt]) & set(splits.groups[tested])
        assert {data[n].category for n in tested} == {0, 1, 2}
    assert set(splits.rows(0, confirms=True)[1]) != set(rounds[0][1])


def test_a_test_picture_either_chooses_or_confirms():
    splits = Splits(pictures(2), pictures(9), seed=0)
    (learnt, chooses), (_, confirms) = (splits.rows(n, confirms=bool(n)) for n in (0, 1))
    assert len(learnt) == 6 and sorted([*chooses, *confirms]) == list(range(27)) and len(confirms) == 18


def test_too_few_pictures_are_refused():
    for data in (pictures(3), pictures(6, each=1, classes=6)):
        with pytest.raises(FootageError, match="too few"):
            Splits(data, None, seed=0)


@pytest.mark.parametrize(("by_round", "by_group"), [(1, 0), (0, 1), (1, 1)])
def test_the_interval_holds_the_truth_whichever_luck_there_is(by_round, by_group):
    rng, groups, held = np.random.default_rng(0), np.arange(24) // 3, []
    for _ in range(400):
        luck = by_round * rng.normal(size=(6, 1)) + by_group * rng.normal(size=8)[groups] + rng.normal(size=(6, 24))
        cut = paired_cut(np.full((6, 24), 10.0), 8 + luck, groups)
        held.append(cut.low < 20 < cut.high)
    assert 0.92 < np.mean(held) < 0.99


def test_equal_or_faultless_runs_show_no_gain():
    errors = np.random.default_rng(0).random((4, 8))
    assert paired_cut(errors, errors, np.arange(8)) == paired_cut(0 * errors, errors, np.arange(8)) == (0, 0, 0)
