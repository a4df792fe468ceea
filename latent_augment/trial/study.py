"""A whole trial: tune the baseline, choose among our settings, and confirm the winner on fresh runs."""

import math
import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, cpu_count, parallel_config
from tqdm import tqdm

from latent_augment.augment import process
from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.functional import Augmenter, NoObjectWarning
from latent_augment.model.loading import Weights
from latent_augment.trial.bench import Arm, Bench
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.examples import Example, make_examples, task_of
from latent_augment.trial.nets import download_resnet
from latent_augment.trial.reading import Labelled, read_labelled
from latent_augment.trial.report import Report
from latent_augment.trial.runs import CHANCE, Learner, share_changed
from latent_augment.trial.settings import Settings, as_code, candidates, combined
from latent_augment.trial.statistics import FOLDS, Splits, paired_cut
from latent_augment.trial.tasks import TASKS

MOST_WORKERS, WORKERS_ON_GPU = 16, 4
HEAT, FINAL, FINALISTS = 2, 3, 2  # rounds for every setting, rounds for the best ones, and how many those are
ROUNDS, MOST_ROUNDS = 8, 24  # that confirm: those planned, and those that spare time may add up to

Data = str | os.PathLike[str] | Sequence[Labelled]


def trial(
    labelled: Data,
    weights: Weights = "faces",
    *,
    labels: str | os.PathLike[str] | None = None,
    test: Data | None = None,
    task: str | None = None,
    minutes: float = 5.0,
    iterations: int | None = None,
    rounds: int | None = None,
    settings: Sequence[Settings] | None = None,
    baseline: str | None = None,
    pretrained: bool = False,
    device: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: bool = True,
    **fixed: Any,
) -> Report:
    """Train small nets on `labelled` with and without the model, and say what it gains.

    The arguments are those of `latent-augment trial`, and:
        settings: The transform's arguments to choose among, in place of the usual ones.
        baseline: "strong" or "mild", in place of the better one.
        rounds: How many paired runs confirm the winner, in place of as many as there is time for.
        fixed: The transform's arguments that always apply, such as `region`.
    """
    deadline = time.monotonic() + 60 * minutes
    for name, value, known in (("task", task, TASKS), ("baseline", baseline, BASELINES)):
        if value is not None and value not in known:
            raise LatentAugmentError(f"{name} must be one of {', '.join(known)}, not {value!r}.")
    if not 0 < minutes < math.inf or (rounds or FOLDS) < FOLDS:
        raise LatentAugmentError(f"minutes must be above 0, and rounds at least {FOLDS}.")
    augmenter = Augmenter(1, weights=weights, **fixed)
    model, skipped = augmenter.model(), list[tuple[str, str]]()
    pictures = _pictures(labelled, labels, skipped)
    train = _examples(pictures, task := task or task_of(pictures), skipped)
    tested = None if test is None else _examples(_pictures(test, None, skipped), task, skipped)
    splits, kind = Splits(train, tested, seed), TASKS[task](train, tested or train)
    report = Report(task, kind.measure, len(pictures), len(train), len(tested) if tested else None, skipped)

    where = process.resolve_device(device or ("cuda" if torch.cuda.is_available() else "cpu"), process.Parent())
    channels = 3 if any(np.ptp(example.image[::4, ::4], axis=2).any() for example in train) else 1
    resnet = download_resnet() if pretrained else None
    learner = Learner(kind, channels, model.config.any_heading, where, resnet, iterations or 0)
    workers = workers or min(cpu_count(), MOST_WORKERS if where.type == "cpu" else WORKERS_ON_GPU)
    choices = candidates(model, augmenter.region) if settings is None else list(settings)
    with (
        parallel_config("loky", inner_max_num_threads=1),
        Parallel(workers) as parallel,
        warnings.catch_warnings(action="ignore", category=NoObjectWarning),  # The report says so.
        tqdm(total=4, desc="Trial", bar_format="{desc}: part {n} of {total} done", disable=not progress) as bar,
    ):
        bench = Bench(learner, augmenter, splits, parallel)
        report.changed = round(max(map(share_changed, bench.pools(choices, False)), default=0.0), 3)
        if not report.changed:
            return report
        planned = HEAT * (len(BASELINES) + len(choices)) + (len(choices) > 1) * 2 * FINAL + 3 * (rounds or ROUNDS)
        if not iterations:
            bench.fit_into(0.9 * (deadline - time.monotonic()), planned)
        bar.update()
        classical = Arm(baseline) if baseline else bench.ranked([Arm(name) for name in BASELINES], HEAT)[0]
        bar.update()
        winner = _choose(bench, classical, choices, report)
        bar.update()
        arms = [classical, winner] + [Arm(classical.baseline, {})] * bool(model.motions and winner.settings)
        bench.pools([arm.settings for arm in arms], True)
        if not rounds:  # Fixed before the first of them, so that no result decides when to stop.
            rounds = ROUNDS if iterations else _affordable(deadline, len(arms) * bench.seconds_per_run)
        theirs, *ours = bench.errors(arms, rounds, confirms=True)
        bar.update()

    report.pretrained, report.iterations, report.rounds = pretrained, bench.learner.iterations, rounds
    report.baseline, report.baseline_error = classical.baseline, round(float(np.nanmean(theirs)), 2)
    report.settings, report.cut = dict(winner.settings or {}), paired_cut(theirs, ours[0], splits.groups)
    report.default_cut = paired_cut(theirs, ours[-1], splits.groups) if model.motions else None
    if report.cut.low > 0:
        given = {name: getattr(augmenter, name) for name in ("weights", *fixed)}
        given = {name: value for name, value in given.items() if value != getattr(Augmenter, name)}
        report.helps, report.code = True, f"LatentLinearAugment({as_code({'p': CHANCE} | given | report.settings)})"
    return report


def _affordable(deadline: float, seconds_per_round: float) -> int:
    return int(np.clip((deadline - time.monotonic()) / seconds_per_round, FOLDS, MOST_ROUNDS))


def _pictures(data: Data, labels: Any, skipped: list[tuple[str, str]]) -> Sequence[Labelled]:
    if not isinstance(data, str | os.PathLike):
        return data
    pictures, left_out = read_labelled(Path(data), labels and Path(labels))
    skipped += left_out
    return pictures


def _examples(pictures: Sequence[Labelled], task: str, skipped: list[tuple[str, str]]) -> list[Example]:
    if examples := make_examples(pictures, task, skipped):
        return examples
    raise FootageError(f"No picture has {task} that can be used, such as {': '.join(skipped[-1])}. Check --task.")


def _choose(bench: Bench, baseline: Arm, choices: Sequence[Settings], report: Report) -> Arm:
    """A heat for all, and a final for the best and for their changes together. The report gets each one's cut."""
    arms = [Arm(baseline.baseline, settings) for settings in choices]
    if len(arms) == 1:
        return arms[0]
    heat = bench.ranked(arms, HEAT)
    merged = Arm(baseline.baseline, combined([arm.settings or {} for arm in heat]))
    arms = bench.ranked(heat[:FINALISTS] + [merged] * (merged not in heat), FINAL)
    for arm, rounds in [(arm, HEAT) for arm in heat] + [(arm, FINAL) for arm in arms]:
        theirs, ours = np.nanmean(bench.errors([baseline, arm], rounds), (1, 2)).tolist()
        report.tried[as_code(arm.settings or {}) or "the defaults"] = round(100 * (theirs - ours) / (theirs or 1), 1)
    return arms[0]
