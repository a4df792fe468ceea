"""Paired runs of the probe on every core, each made once."""

import dataclasses
import itertools
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from latent_augment.functional import Augmenter
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.runs import Learner, Pool, make_pool
from latent_augment.trial.settings import Settings, as_code
from latent_augment.trial.statistics import Splits

ITERATION_LIMITS, ITERATIONS_PER_EXAMPLE = (100, 800), 8  # The upper limit rises with the examples.
CONFIRMING_SEEDS = 10_000


class Arm(NamedTuple):
    baseline: str  # of BASELINES
    settings: Settings | None = None  # ours, on top of it


class Bench:
    def __init__(self, learner: Learner, augmenter: Augmenter, splits: Splits, parallel: Parallel) -> None:
        self.learner, self.augmenter, self.splits, self.parallel = learner, augmenter, splits, parallel
        self.plain, self.test = (make_pool(part, learner.task) for part in (splits.train, splits.test))
        self.seconds_per_run = 0.0  # of the clock, with every worker busy
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._errors: dict[tuple[str, int, bool], np.ndarray] = {}

    def fit_into(self, seconds: float, runs: int) -> None:
        """Make the probes as long as lets so many runs end in that time."""
        workers, strong = self.parallel.n_jobs, BASELINES["strong"]
        pace = np.mean(self.parallel([delayed(self.learner.seconds_per_iteration)(strong, self.plain)] * workers))
        most = ITERATION_LIMITS[1] + ITERATIONS_PER_EXAMPLE * len(self.splits.train)
        iterations = int(np.clip(seconds * workers / runs / pace, ITERATION_LIMITS[0], most))
        self.learner = dataclasses.replace(self.learner, iterations=iterations)
        self.seconds_per_run = float(pace * iterations / workers)

    def pools(self, wanted: Sequence[Settings | None], confirms: bool) -> list[Pool]:
        """The runs that confirm get variants of their own."""
        new = {as_code(s): s for s in wanted if s is not None and (as_code(s), confirms) not in self._pools}
        given, seed = (self.splits.train, self.learner.task), 2 * self.splits.seed + confirms
        augmenters = (self.augmenter.replace(**settings) for settings in new.values())
        made = self.parallel(delayed(make_pool)(*given, own, seed, self.learner.iterations) for own in augmenters)
        self._pools |= {(key, confirms): pool for key, pool in zip(new, made, strict=True)}
        return [self.plain if s is None else self._pools[as_code(s), confirms] for s in wanted]

    def errors(self, arms: Sequence[Arm], rounds: int, confirms: bool = False) -> np.ndarray:
        """(arms, rounds, test pictures), with NaN for the pictures that a round does not test."""
        pools, jobs, start = self.pools([arm.settings for arm in arms], confirms), {}, time.monotonic()
        for (arm, pool), number in itertools.product(zip(arms, pools, strict=True), range(rounds)):
            if (key := (repr(arm), number, confirms)) not in self._errors:
                rows, tested = self.splits.rows(number, confirms)
                seed = (2 * self.splits.seed + confirms) * CONFIRMING_SEEDS + number
                test = Pool(*(part[tested] for part in self.test))
                jobs[key] = tested, delayed(self.learner.errors)(BASELINES[arm.baseline], pool, rows, test, seed)
        for (key, (tested, _)), own in zip(jobs.items(), self.parallel(j for _, j in jobs.values()), strict=True):
            self._errors[key] = np.full(len(self.test.views), np.nan)
            self._errors[key][tested] = own
        if jobs:
            workers = self.parallel.n_jobs
            self.seconds_per_run = (time.monotonic() - start) / (workers * math.ceil(len(jobs) / workers))
        return np.array([[self._errors[repr(arm), number, confirms] for number in range(rounds)] for arm in arms])

    def ranked(self, arms: Sequence[Arm], rounds: int) -> list[Arm]:
        """The best first."""
        return [arms[n] for n in np.argsort(np.nanmean(self.errors(arms, rounds), (1, 2)), kind="stable")]
