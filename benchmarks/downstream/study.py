"""Tune each arm on validation data, run it on several seeds, and compare ours with the best baseline."""

import argparse
import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from arms import Arm
from scipy import stats

TUNING_SEEDS = 2
AFFINE, ELASTIC, STEPS = (0.03, 0.06, 0.1), (0.008, 0.016, 0.032), ((0.5, 2.0), (0.5, 5.0), (2.0, 8.0))

Run = Callable[[str, Arm, int], tuple[float, float]]  # (setting, arm, seed) -> validation and test errors


def arguments(description: str, weights: str | None = "faces") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a JSON file; the runs already in it are kept")
    parser.add_argument("--weights", default=weights, required=weights is None)
    parser.add_argument("--seeds", type=int, default=5)
    return parser


def interval(values: np.ndarray) -> float:
    """Half the width of the mean's 95% interval."""
    return float(stats.sem(values) * stats.t.ppf(0.975, len(values) - 1))


def compare(run: Run, settings: Sequence[str], options: argparse.Namespace, trivial: bool) -> None:
    """Strengths are tuned in the first setting, which has the least data, and kept for the others."""
    results = json.loads(options.out.read_text()) if options.out.exists() else {"runs": {}, "summary": {}}

    def errors(setting: str, arm: Arm, seeds: int) -> np.ndarray:
        keys = [f"{setting}, seed {seed}, {arm}" for seed in range(seeds)]
        for seed, key in enumerate(keys):
            if key not in results["runs"]:
                torch.manual_seed(seed)
                validation, test = run(setting, arm, seed)
                results["runs"][key] = {"validation": round(validation, 5), "test": round(test, 5)}
                options.out.write_text(json.dumps(results, indent=1))
        return np.array([list(results["runs"][key].values()) for key in keys])

    def tuned(candidates: Sequence[Arm]) -> Arm:
        return min(candidates, key=lambda arm: errors(settings[0], arm, TUNING_SEEDS)[:, 0].mean())

    affine = tuned([Arm(affine=spread) for spread in AFFINE])
    arms = {"none": Arm(), "flip and affine": affine}
    arms["plus elastic"] = tuned([dataclasses.replace(affine, elastic=strength) for strength in ELASTIC])
    if trivial:
        arms["TrivialAugment"] = tuned([Arm(trivial=True), dataclasses.replace(affine, trivial=True)])
    steps = None
    for setting in settings:
        best = min(arms, key=lambda name: errors(setting, arms[name], options.seeds)[:, 0].mean())
        steps = steps or tuned([dataclasses.replace(arms[best], steps=candidate) for candidate in STEPS]).steps
        chosen = arms | {f"{best} plus ours": dataclasses.replace(arms[best], steps=steps)}
        chosen.setdefault("flip and affine plus ours", dataclasses.replace(affine, steps=steps))
        tests = {name: errors(setting, arm, options.seeds)[:, 1] for name, arm in chosen.items()}
        strongest = min((tests[name] for name in arms), key=np.mean)
        cut = (strongest - tests[f"{best} plus ours"]) / strongest.mean()
        results["summary"][setting] = summary = {
            name: f"{100 * test.mean():.2f} ± {100 * interval(test):.2f}% {chosen[name]}"
            for name, test in tests.items()
        } | {"cut from the best baseline": f"{100 * cut.mean():.1f} ± {100 * interval(cut):.1f}%"}
        options.out.write_text(json.dumps(results, indent=1))
        print(setting, *(f"  {name}: {text}" for name, text in summary.items()), sep="\n", flush=True)
