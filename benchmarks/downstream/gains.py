"""What the transform gains on public data, by `latent_augment.trial`. Results that are in --out already are kept.

    python benchmarks/downstream/gains.py --out gains.json --landmarks LFPW --identities ORL [--pretrained]
    python benchmarks/downstream/gains.py --out gains.json --own horses WEIGHTS LABELLED TEST --plot labels.png

LFPW has train/ and test/, with N.jpg and 68 rows of "x y" as N.txt. ORL has a folder of photos for each person.
--own takes whatever `latent-augment trial` reads, with "-" as TEST to test on the later half of the pictures.
"""

import argparse
import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latent_augment.datasets.marks import Marks
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.trial import trial
from latent_augment.trial.reading import Labelled, read_labelled

FEW, COUNTS = 8, (8, 25, 100, 400)  # labelled pictures
INNER_POINTS = [8, *range(17, 68, 2)]  # of the 68: a probe's time grows with their number
FURTHER, SCENERY = {"steps": (2.0, 8.0)}, {"scenery": 0.8}


class Case(NamedTuple):
    name: str
    train: Sequence[Labelled]
    test: Sequence[Labelled]
    settings: list[dict[str, Any]] | None  # to set beside the defaults
    weights: str = "faces"


def some(pictures: Sequence[Labelled], count: int) -> list[Labelled]:
    return [pictures[n] for n in sorted(np.random.default_rng(0).permutation(len(pictures))[:count])]


def landmark_pictures(files: Sequence[Path], chosen: Any = INNER_POINTS) -> list[Labelled]:
    def read(file: Path) -> tuple[np.ndarray, Marks]:
        points = np.loadtxt(file.with_suffix(".txt"))[chosen]
        return to_rgb(read_picture(file)), Marks(points=points, poses=[len(points)])

    return [Labelled(str(file), str(file), lambda file=file: read(file)) for file in files]


def turn_of(file: Path) -> float:
    """By how unequally far the nose is from the two ends of the jaw."""
    points = np.loadtxt(file.with_suffix(".txt"))
    left, right = np.linalg.norm(points[[0, 16]] - points[30], axis=1)
    return abs(left - right) / (left + right)


def cases(options: argparse.Namespace) -> Iterator[Case]:
    if options.landmarks:
        train, test = (sorted((options.landmarks / part).glob("*.jpg")) for part in ("train", "test"))
        by_turn = landmark_pictures(sorted(train + test, key=turn_of))
        yield Case("frontal to turned", some(by_turn[: len(by_turn) // 3], 100), by_turn[-150:], [FURTHER])
        for count in options.counts:
            yield Case(f"landmarks {count}", some(landmark_pictures(train), count), landmark_pictures(test), [SCENERY])
    if options.identities:
        photos = read_labelled(options.identities)[0]
        first = {photo.category: photo for photo in reversed(photos)}.values()
        yield Case("identity", list(first), [photo for photo in photos if photo not in first], [FURTHER])
    for name, weights, labelled, tested in options.own:
        train = read_labelled(Path(labelled))[0]
        half = len(train) // 2
        train, test = (train[:half], train[half:]) if tested == "-" else (train, read_labelled(Path(tested))[0])
        yield Case(name, some(train, FEW), test, [{}] if tested == "-" else [SCENERY], weights)


def plot(results: dict[str, dict], path: Path) -> None:
    """Error against the number of labels."""
    from matplotlib.figure import Figure

    figure, rows = Figure((5.5, 3.6), layout="constrained"), [results[f"landmarks {count}"] for count in COUNTS]
    axes = figure.subplots()
    axes.plot(
        COUNTS, [row["baseline_error"] for row in rows], "o-", color="black", label="affine, elastic, photometric"
    )
    for key, label in (("default_cut", "plus ours"), ("cut", "plus ours with scenery=0.8")):
        mean, low, high = np.array([row["baseline_error"] * (1 - np.array(row[key]) / 100) for row in rows]).T
        axes.errorbar(COUNTS, mean, [mean - high, low - mean], fmt="o-", capsize=3, label=label)
    axes.set(xscale="log", xlabel="labelled faces", ylabel="landmark error, % of the picture")
    axes.set_xticks(COUNTS, map(str, COUNTS))
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("out", "landmarks", "identities", "plot"):
        parser.add_argument(f"--{name}", type=Path, required=name == "out")
    parser.add_argument("--own", nargs=4, action="append", default=[], metavar=("NAME", "WEIGHTS", "LABELLED", "TEST"))
    parser.add_argument("--counts", type=int, nargs="*", default=COUNTS)
    parser.add_argument("--pretrained", action="store_true", help="fine-tune a ResNet-18")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    results = json.loads(options.out.read_text()) if options.out.exists() else {}
    for case in cases(options):
        if (key := case.name + ", ResNet-18" * options.pretrained) not in results:
            shared = {name: getattr(options, name) for name in ("pretrained", "rounds", "workers")}
            shared["iterations"] = 120 if options.pretrained else 600 + len(case.train)
            report = trial(
                case.train,
                case.weights,
                test=case.test,
                settings=case.settings,
                baseline="strong",
                progress=False,
                **shared,
            )
            print(key, report.baseline_error, report.default_cut, report.settings, report.cut, flush=True)
            results[key] = dataclasses.asdict(report) | {"code": None, "skipped": len(report.skipped)}
            options.out.write_text(json.dumps(results, indent=1))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
