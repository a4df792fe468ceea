"""What each adversary, the noise input and the residual contribute, in short runs that differ in one thing.

    python benchmarks/ablations.py CLIPS --boxes boxes.csv --unseen CLIPS --photos PHOTOS --work FOLDER

Every variant uses the shipped locator and outline. PHOTOS is as in faces.py.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from faces import embed, motion, move, read_photos

from latent_augment.evaluation.scores import evaluate
from latent_augment.model.base import Model
from latent_augment.model.file import build_model, save_model
from latent_augment.model.loading import read_model
from latent_augment.stages.operator import OperatorBank
from latent_augment.training import plan, train
from latent_augment.training.stages.encoder import EncoderStage
from latent_augment.training.stages.generator import GeneratorStage


def without_residual(model: Model) -> None:
    model.operators = OperatorBank(model.operators.logarithms, 0 * model.operators.residuals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    for name in ("boxes", "unseen", "photos", "work"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--iterations", type=int, default=1200)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    shared = {"cache": options.cache, "progress": False}
    faces = read_model("faces")
    finders = build_model(faces.config.with_heads(plan.FINDERS))
    finders.load_state_dict(faces.state_dict(), strict=False)
    save_model(finders, start := options.work / "finders.safetensors")

    def trained(name: str, stages: list[str], init: Path = start) -> Path:
        out = options.work / f"{name}.safetensors"
        if not out.exists():
            train(
                options.data,
                out,
                stages=stages,
                init=init,
                keep=plan.FINDERS if "encoder" in stages else (),
                rigid="encoder" in stages,
                boxes=options.boxes,
                iterations=options.iterations,
                **shared,
            )
        return out

    def edited(path: Path, name: str, edit: Callable[[Model], object] = id) -> Path:
        model = read_model(path)
        edit(model)
        save_model(model, out := options.work / f"{name}.edited.safetensors")
        return out

    second = trained("second", ["encoder", "operator"])
    whole = trained("whole", ["generator"], second)
    with mock.patch.dict(GeneratorStage.weights, realism=0.0):
        unjudged = trained("unjudged", ["generator"], second)
    with mock.patch.dict(EncoderStage.weights, prior=0.0):
        no_prior = trained("no-prior", list(plan.STAGES))
    variants = {
        "the whole recipe": edited(whole, "whole"),
        "no Stage I adversary": edited(no_prior, "no-prior"),
        "no Stage III adversary": edited(unjudged, "unjudged"),
        "no Stage III": edited(second, "second"),
        "no noise input": edited(whole, "no-noise", lambda model: model.generator.noise_gains.data.zero_()),
        "no residual": edited(whole, "no-residual", without_residual),
    }

    images, points = (part[:60] for part in read_photos(options.photos))
    originals = embed(images, points)

    def largest_motions(path: Path) -> list[str]:
        """Runs number their motions differently, so each variant is judged on its four largest."""
        names = read_model(path).motions
        sizes = [motion(points, move(images, points, path, 4, [name])[1]).median() for name in names]
        return [names[index] for index in torch.stack(sizes).topk(4).indices]

    print("| variant | gap closed | motion | identity distance | spread between draws |\n" + "|---" * 5 + "|")
    for name, path in variants.items():
        chosen = largest_motions(path)
        scores, moved = evaluate(options.unseen, path, **shared), move(images, points, path, 4, chosen)
        twice = move(images[:1].expand(32, -1, -1, -1), points[:1].expand(32, -1, -1), path, 4, chosen[:1])[1]
        figures = [
            f"{1 - scores['model'] / scores['copy']:.1%}",
            f"{motion(points, moved[1]).median():.1f}",
            f"{(embed(*moved) - originals).norm(dim=1).mean():.3f}",
            f"{motion(twice, torch.roll(twice, 1, 0)).median():.1f}",
        ]
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
