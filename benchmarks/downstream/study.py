"""Tune each arm on validation data, run it on several seeds, and compare ours with the best baseline."""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from arms import Arm
from scipy import stats

TUNING_SEEDS = 3
AFFINE, ELASTIC = (0.015, 0.03, 0.06, 0.1, 0.15, 0.2, 0.27), (0.008, 0.016, 0.032, 0.064, 0.128)
STEPS = ((0.5, 2.0), (0.5, 5.0), (2.0, 8.0), (4.0, 16.0), (8.0, 32.0))

Run = Callable[[Arm], tuple[float, float]]  # validation and test errors


def arguments(description: str, weights: str | None = "faces") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a JSON file; the runs already in it are kept")
    parser.add_argument("--weights", default=weights, required=weights is None)
    parser.add_argument("--seeds", type=int, default=10)
    return parser


def percent(values: np.ndarray) -> str:
    """The mean and its 95% interval."""
    return f"{100 * values.mean():.2f} ± {100 * stats.sem(values) * stats.t.ppf(0.975, len(values) - 1):.2f}%"


def compare(run: Run, setting: str, options: argparse.Namespace, trivial: bool = True, oracle: bool = False) -> None:
    """Add one setting's runs and summary to the results file, and print the summary."""
    results = json.loads(options.out.read_text()) if options.out.exists() else {"runs": {}, "summary": {}}

    def errors(arm: Arm, seeds: int = options.seeds) -> np.ndarray:
        """(seeds, 2): on the validation data and on the test data."""
        done = results["runs"].setdefault(setting, {}).setdefault(str(arm), {"validation": [], "test": []})
        for seed in range(len(done["test"]), seeds):
            torch.manual_seed(seed)
            for column, error in zip(done.values(), run(arm), strict=True):
                column.append(round(error, 5))
            options.out.write_text(json.dumps(results, indent=1))
        return np.array(list(done.values())).T[:seeds]

    def tuned(candidates: Iterable[Arm]) -> Arm:
        """The best on validation data. Strengths rise until two in a row bring no gain."""
        tried: dict[Arm, float] = {}
        for arm in candidates:
            tried[arm] = errors(arm, TUNING_SEEDS)[:, 0].mean()
            if np.argmin(list(tried.values())) < len(tried) - 2:
                break
        return min(tried, key=tried.__getitem__)

    affine = tuned(Arm(affine=spread) for spread in AFFINE)
    baselines = {"none": Arm(), "flip and affine": affine}
    baselines["plus elastic"] = tuned(replace(affine, elastic=strength) for strength in ELASTIC)
    if trivial:
        baselines["TrivialAugment"] = tuned([Arm(trivial=True), replace(affine, trivial=True)])
    best = min(baselines.values(), key=lambda arm: errors(arm)[:, 0].mean())
    added = {"best plus ours": tuned(replace(best, steps=steps) for steps in STEPS)}
    if oracle:
        added["affine plus oracle"] = replace(affine, oracle=True)

    tests = {name: errors(arm)[:, 1] for name, arm in (baselines | added).items()}
    strongest = min((tests[name] for name in baselines), key=np.mean)
    summary = {name: f"{percent(tests[name])} {arm}" for name, arm in (baselines | added).items()}
    summary |= {f"cut by {name}": percent((strongest - tests[name]) / strongest.mean()) for name in added}
    results["summary"][setting] = summary
    options.out.write_text(json.dumps(results, indent=1))
    print(setting, *(f"  {name}: {text}" for name, text in summary.items()), sep="\n", flush=True)
