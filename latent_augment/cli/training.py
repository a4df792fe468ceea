"""`train`, and a command for each of its stages."""

import sys
from pathlib import Path
from typing import Any

import click

from latent_augment.cli import options
from latent_augment.cli.options import COUNT, INPUT, OUTPUT_FILE
from latent_augment.config import PRECISIONS, RECIPES

INTERRUPTED = 130


def _command(name: str, stages: tuple[str, ...], summary: str) -> click.Command:
    def run(out: Path, **settings: Any) -> None:
        from latent_augment.augment.process import Parent, current_rank
        from latent_augment.training import plan, train

        try:
            train(out=out, stages=stages, **settings)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command to resume.", err=True)
            sys.exit(INTERRUPTED)
        if current_rank(Parent()) == 0:
            click.echo(f"Wrote {out}" + (f" and {plan.report_path(out)}" if stages != ("encoder",) else ""))

    first, precisions = "encoder" in stages or "locator" in stages, click.Choice(PRECISIONS)
    recipe = click.option("--recipe", type=click.Choice([*RECIPES]), default="warp", help="Move pixels, or draw them.")
    rigid = click.option("--rigid", is_flag=True, help="For a solid that is seen level and turns, such as a head.")
    depths = click.option("--depths", type=INPUT, help="For --rigid: a folder of the stills' depth maps, as .npy.")
    declared = [
        options.data,
        click.option("--out", type=OUTPUT_FILE, required=True, help="The model to write, such as cows.safetensors."),
        click.option("--init", required=not first, help="A model to fine-tune." if first else "The last stage's file."),
        click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10.0, help="For the whole run."),
        click.option("--iterations", type=COUNT, help="A fixed length in place of --minutes, to repeat a run."),
        *[recipe] * first,
        *[click.option("--motions", type=COUNT, help="How many motions to look for.")] * ("operator" in stages),
        *[options.names("--keep", help="Leave the locator or the outline of --init as it is.")] * ("encoder" in stages),
        *[rigid, depths] * ("encoder" in stages),
        options.labels,
        options.boxes,
        click.option("--locator", metavar="WEIGHTS", help="A model whose locator finds the object."),
        click.option("--stills", type=INPUT, multiple=True, help="Photos of the object. May be repeated."),
        click.option("--backgrounds", type=INPUT, multiple=True, help="Pictures without it. May be repeated."),
        options.seed,
        click.option("--devices", type=COUNT, default=1, help="GPUs, or CPU processes, on each machine."),
        click.option("--nodes", type=COUNT, default=1, help="Machines."),
        click.option("--accelerator", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where to run."),
        click.option("--precision", type=precisions, help="[default: by device]"),
        options.cache,
        click.option("--overwrite", is_flag=True, help="Replace an existing model."),
        options.progress,
    ]
    for option in reversed(declared):
        run = option(run)
    return click.command(
        name, help=f"{summary}\n\nDATA is videos, folders of numbered frames, photos, or trees of them."
    )(run)


COMMANDS = [
    _command("train", ("encoder", "operator", "generator"), "Learn a class of objects: all three stages."),
    _command("train-encoder", ("encoder",), "Stage I alone: the encoder, the locator and the outline."),
    _command("train-locator", ("locator",), "The locator alone."),
    _command("train-outline", ("outline",), "The outline alone, also for a model that has none."),
    _command("fit-operator", ("operator",), "Stage II alone: the bank of operators."),
    _command("train-generator", ("generator",), "Stage III alone: the generator."),
]
