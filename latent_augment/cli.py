"""The command line: argument parsing only. Each command imports its own code, so that --help is quick."""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from latent_augment.config import DEFAULT_STEPS, MAX_STEPS
from latent_augment.errors import LatentAugmentError

TRAIN_EXTRA = {"av", "cv2", "jinja2", "lightning_fabric", "matplotlib"}
INTERRUPTED = 130

INPUT = click.Path(exists=True, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


class Commands(click.Group):
    """Turns the errors that a user can mend into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
                raise
            raise click.ClickException(
                f"This command needs the train extra ({error.name} is missing). "
                'In a clone of latent-augment, run: pip install ".[train]"'
            ) from None
        except BrokenPipeError:
            raise
        except (LatentAugmentError, OSError) as error:
            raise click.ClickException(str(error)) from None


def _split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _steps(_context: click.Context, _option: click.Parameter, value: str) -> list[float]:
    try:
        steps = [float(part) for part in value.split(",")]
    except ValueError:
        steps = [math.nan]
    if not all(0 <= k <= MAX_STEPS for k in steps):
        raise click.BadParameter(f"give numbers from 0 to {MAX_STEPS:g} with commas between them, not {value!r}.")
    return steps


def _renames(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in _split(context, option, values)]
    names = {old: new for old, _, new in pairs}
    if len(names) < len(pairs) or not all(names.values()):
        raise click.BadParameter("write OLD=NEW once for each motion, such as motion-1=turn-left.")
    return names


def _names(*declarations: str, help: str) -> Callable:
    return click.option(*declarations, multiple=True, callback=_split, metavar="NAME,...", help=help)


def _weights(**settings: Any) -> Callable:
    return click.option("--weights", help="A shipped name, a file, or hf://owner/repo/file.", **settings)


_data = click.argument("data", nargs=-1, required=True, type=INPUT)
_boxes = click.option("--boxes", type=INPUT_FILE, help="The object's boxes, as COCO JSON or CSV.")
_cache = click.option("--cache", type=FOLDER, help="For decoded footage.  [default: ~/.cache/latent-augment]")
_progress = click.option("--progress/--no-progress", default=True, help="Show progress bars.")
_seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="The random seed.")
_region = click.option(
    "--region", type=click.Choice(["auto", "full"]), default="auto", help="Find the object, or take the whole picture."
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="latent-augment")
def main() -> None:
    """Learn from video how objects move, and apply that motion to still images."""


@main.command()
@click.argument("images", nargs=-1, type=INPUT_FILE)
@click.option("--out", type=OUTPUT_FILE, default="sheet.png", help="A sheet (.png, .jpg) or an animation (.gif).")
@_weights(default="faces")
@click.option("--steps", default="0,1,2,4,8", callback=_steps, help="The columns. A GIF runs to the largest.")
@_names("--motions", help="The motions to show.  [default: all]")
@_region
def preview(images: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Show each motion at rising steps.

    Without IMAGES, a bundled portrait is used.
    """
    from latent_augment.evaluation.preview import write_preview

    write_preview(images, out, **options)
    click.echo(f"Wrote {out}")


@main.command()
@click.argument("src", type=INPUT)
@click.argument("dst", type=FOLDER)
@click.option("-n", "--variants", type=COUNT, default=1, help="Variants of each picture.")
@_weights(default="faces")
@click.option("--steps", default="{:g},{:g}".format(*DEFAULT_STEPS), callback=_steps, help="K, or a range LOW,HIGH.")
@_names("--motions", help='The motions to draw from, or "all".  [default: the default set]')
@_region
@click.option("--device", help="Where the nets run, such as cuda.  [default: cpu]")
@_seed
@click.option("--workers", type=COUNT, help="Pictures worked on at once.  [default: the cores, up to 16; 1 on a GPU]")
@click.option("--overwrite", is_flag=True, help="Replace variants that exist. Sources are never replaced.")
@_progress
def apply(
    src: Path,
    dst: Path,
    weights: str,
    steps: list[float],
    motions: list[str],
    region: str,
    device: str | None,
    **options: Any,
) -> None:
    """Mirror SRC into DST with variants of each picture."""
    from latent_augment.apply import apply_to_folder
    from latent_augment.functional import Augmenter

    chosen = "all" if motions == ["all"] else motions or None
    try:
        augmenter = Augmenter(1, steps[0] if len(steps) == 1 else tuple(steps), weights, device, chosen, region)
        outcome = apply_to_folder(src, dst, augmenter, **options)
    except (RuntimeError, TypeError, ValueError) as error:  # the transform's own checks of its settings
        raise click.ClickException(str(error)) from None
    for file, reason in outcome.broken + [(file, "no object found") for file in outcome.without_object]:
        click.echo(f"Skipped {file}: {reason}", err=True)
    if not outcome.written:
        raise click.ClickException("No variant was written. If the pictures are tight crops, pass --region full.")
    click.echo(f"Wrote {outcome.written} variants to {dst}")


@main.command()
@click.argument("weights", default="faces")
def info(weights: str) -> None:
    """Describe a model: motions, data, terms and scores."""
    from latent_augment.checkpoint import read_model
    from latent_augment.evaluation.summary import describe_model

    click.echo(describe_model(read_model(weights)))


@main.command()
@click.argument("file")
@click.option("--name", "names", multiple=True, callback=_renames, metavar="OLD=NEW,...", help="Rename motions.")
@_names("--drop", help="Remove motions. The file as it was is kept as FILE.1.bak.")
@_names("--default", help="The set that is used unless others are asked for.")
@click.option("--terms", help="The card's terms of use.")
@click.option("--data-note", "data", help="The card's description of the training data.")
@click.option("--command-note", "command", help="The card's record of the command that made the model.")
@click.option("--out", type=OUTPUT_FILE, help="Write a new file and leave FILE as it is.")
def motions(file: str, out: Path | None, **options: Any) -> None:
    """Name motions, drop bad ones, choose the default set.

    Without options, it lists them.
    """
    from latent_augment.curate import curate
    from latent_augment.evaluation.summary import describe_motions

    card = {key: text for key in ("terms", "data", "command") if (text := options.pop(key)) is not None}
    model, backup = curate(file, out, card=card, **options)
    click.echo(describe_motions(model))
    if backup:
        click.echo(f"The file as it was is kept as {backup}")


@main.command()
@_data
@_weights(required=True)
@_boxes
@_cache
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@_progress
def evaluate(data: tuple[Path, ...], weights: str, as_json: bool, **options: Any) -> None:
    """Score a model beside copying and a random warp.

    DATA is footage that the model has not seen.
    """
    from latent_augment import training
    from latent_augment.evaluation.summary import describe_scores

    scores = training.evaluate(data, weights, **options)
    click.echo(json.dumps(scores) if as_json else describe_scores(scores))


def _add_training_command(name: str, stages: tuple[str, ...], summary: str) -> None:
    def run(data: tuple[Path, ...], out: Path, **options: Any) -> None:
        from latent_augment import training
        from latent_augment.training.plan import report_path

        try:
            training.train(data, out, stages=stages, **options)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command to resume.", err=True)
            sys.exit(INTERRUPTED)
        click.echo(f"Wrote {out}" + (f" and {report_path(out)}" if stages != ("encoder",) else ""))

    first = "encoder" in stages
    options = [
        _data,
        click.option("--out", type=OUTPUT_FILE, required=True, help="The model to write, such as cows.safetensors."),
        click.option("--init", required=not first, help="A model to fine-tune." if first else "The last stage's file."),
        click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10.0, help="For the whole run."),
        click.option("--iterations", type=COUNT, help="A fixed length in place of --minutes, to repeat a run."),
        _boxes,
        click.option("--locator", metavar="WEIGHTS", help="A model whose locator finds the object."),
        click.option("--stills", type=INPUT, multiple=True, help="Photos of the object. May be repeated."),
        click.option("--backgrounds", type=INPUT, multiple=True, help="Pictures without it. May be repeated."),
        _seed,
        click.option("--devices", type=COUNT, default=1, help="GPUs, or CPU processes, on each machine."),
        click.option("--nodes", type=COUNT, default=1, help="Machines."),
        click.option("--accelerator", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where to run."),
        click.option(
            "--precision", type=click.Choice(["32-true", "bf16-mixed", "16-mixed"]), help="[default: by device]"
        ),
        _cache,
        click.option("--overwrite", is_flag=True, help="Replace an existing model."),
        _progress,
    ]
    if "operator" in stages:
        options.insert(5, click.option("--motions", type=COUNT, help="How many motions to look for."))
    if first:
        recipes = click.Choice(["warp", "paper"])
        options.insert(5, click.option("--recipe", type=recipes, default="warp", help="Move pixels, or draw them."))
    for option in reversed(options):
        run = option(run)
    main.command(name, help=f"{summary}\n\nDATA is videos, folders of numbered frames, or trees of both.")(run)


_add_training_command("train", ("encoder", "operator", "generator"), "Learn a class of objects: all three stages.")
_add_training_command("train-encoder", ("encoder",), "Stage I alone: the encoder and the locator.")
_add_training_command("fit-operator", ("operator",), "Stage II alone: the bank of operators.")
_add_training_command("train-generator", ("generator",), "Stage III alone: the generator.")
