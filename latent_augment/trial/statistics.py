"""Which pictures each round learns from and is tested on, and how sure a difference between paired runs is."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from latent_augment.errors import FootageError
from latent_augment.trial.examples import Example

FOLDS, FEWEST_GROUPS = 4, 4
CHOOSING_SHARE = 3  # One in so many of a separate test set's groups chooses the settings.


class Cut(NamedTuple):
    """In % of the baseline's error."""

    mean: float
    low: float  # the 95% interval
    high: float


class Splits:
    """Cross-validation with whole groups, or else a separate test set: one part to choose, and one to confirm."""

    def __init__(self, train: Sequence[Example], test: Sequence[Example] | None, seed: int) -> None:
        self.train, self.seed, self.is_separate = train, seed, test is not None
        self.test = train if test is None else test
        self.groups = np.array([example.group for example in self.test])
        sizes = [len(groups) for groups in _by_class(self.test)]
        if sum(sizes) < FEWEST_GROUPS * (1 + self.is_separate) or (max(sizes) < 2 and not self.is_separate):
            raise FootageError(
                f"{len(self.test)} labelled pictures are too few to test on. Cross-validation needs {FEWEST_GROUPS}, "
                f"and two of a class; a set for --test needs {2 * FEWEST_GROUPS}."
            )

    def rows(self, number: int, confirms: bool) -> tuple[np.ndarray, np.ndarray]:
        """Those of `train` to learn from in that round, and those of `test` to test on."""
        if self.is_separate:
            chooses = self._dealt(CHOOSING_SHARE, 0) == 0
            return np.arange(len(self.train)), np.flatnonzero(chooses != confirms)
        held_out = self._dealt(FOLDS, 2 * (number // FOLDS) + confirms) == number % FOLDS
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def _dealt(self, hands: int, shuffle: int) -> np.ndarray:
        """Each test picture's hand. Groups are dealt out class by class, so that every hand has its share of each."""
        rng = np.random.default_rng([self.seed, shuffle])
        order = [group for groups in _by_class(self.test) for group in rng.permutation(groups)]
        hand = {group: n % hands for n, group in enumerate(order)}
        return np.array([hand[group] for group in self.groups])


def _by_class(examples: Sequence[Example]) -> list[list[str]]:
    groups = defaultdict(set)
    for example in examples:
        groups[example.category].add(example.group)
    return [sorted(own) for own in groups.values()]


def paired_cut(baseline: np.ndarray, ours: np.ndarray, groups: np.ndarray) -> Cut:
    """From (rounds, pictures) errors, which are NaN where a round does not test a picture.

    Luck has two sources, which more rounds alone cannot both remove: the seeds, and the groups that happen to be
    tested. The variance is clustered by both.
    """
    rounds, pictures = np.nonzero(np.isfinite(baseline))
    theirs, saved = baseline[rounds, pictures], (baseline - ours)[rounds, pictures]
    if not theirs.any():
        return Cut(0.0, 0.0, 0.0)
    mean, group = saved.sum() / theirs.sum(), np.unique(groups[pictures], return_inverse=True)[1]
    residuals = (saved - mean * theirs) / theirs.sum()

    def variance(clusters: np.ndarray) -> tuple[float, int]:
        count = len(np.unique(clusters))
        return float(np.square(np.bincount(clusters, residuals)).sum()) * count / (count - 1), count - 1

    sources = variance(rounds), variance(group)
    both = sources[0][0] + sources[1][0] - variance(rounds * len(groups) + group)[0]
    # Satterthwaite's degrees of freedom
    freedom = sum(v for v, _ in sources) ** 2 / (sum(v**2 / n for v, n in sources) or 1) or 1
    half = stdtrit(freedom, 0.975) * max(both, *(v for v, _ in sources)) ** 0.5
    return Cut(*(round(100 * float(value), 1) + 0.0 for value in (mean, mean - half, mean + half)))
