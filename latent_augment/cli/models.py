"""The commands that describe, edit and score a model."""

import json
from pathlib import Path
from typing import Any

import click

from latent_augment.cli import options
from latent_augment.config import MAX_STEPS

_STEPS = click.FloatRange(0, MAX_STEPS)


def _renames(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in options.split(context, option, values)]
    names = {old: new for old, _, new in pairs}
    if len(names) < len(pairs) or not all(names.values()):
        raise click.BadParameter("write OLD=NEW once for each motion, such as motion-1=turn-left.")
    return names


@click.command()
@click.argument("weights", default="faces")
def info(weights: str) -> None:
    """Describe a model: motions, data, terms and scores."""
    from latent_augment.evaluation.summary import describe_model
    from latent_augment.model.loading import read_model

    click.echo(describe_model(read_model(weights)))


@click.command()
@click.argument("file")
@click.option("--name", "names", multiple=True, callback=_renames, metavar="OLD=NEW,...", help="Rename motions.")
@click.option("--half", "halves", multiple=True, callback=_renames, metavar="OLD=NEW,...", help="Add half-speed ones.")
@options.names("--drop", help="Remove motions. The file as it was is kept as FILE.1.bak.")
@options.names("--default", help="The set that is used unless others are asked for.")
@click.option("--steps", type=_STEPS, nargs=2, metavar="LOW HIGH", help="The default range of steps.")
@click.option("--skew", type=click.FloatRange(0.1, 10), help="Above 1, small default steps are the commoner ones.")
@click.option("--terms", help="The card's terms of use.")
@click.option("--data-note", "data", help="The card's description of the training data.")
@click.option("--command-note", "command", help="The card's record of the command that made the model.")
@click.option("--out", type=options.OUTPUT_FILE, help="Write a new file and leave FILE as it is.")
def motions(file: str, out: Path | None, **edits: Any) -> None:
    """Name motions, drop bad ones, choose the default set. Without options, it lists them."""
    from latent_augment.evaluation.summary import describe_motions
    from latent_augment.model.curation import curate

    card = {key: text for key in ("terms", "data", "command") if (text := edits.pop(key)) is not None}
    config = {f"default_{key}": value for key in ("steps", "skew") if (value := edits.pop(key)) is not None}
    if "default_steps" in config:
        config["default_steps"] = tuple(sorted(config["default_steps"]))
    model, backup = curate(file, out, card, config=config, **edits)
    click.echo(describe_motions(model) + (f"\nThe file as it was is kept as {backup}" if backup else ""))


@click.command()
@options.data
@options.weights(required=True)
@options.labels
@options.boxes
@options.cache
@options.as_json
@options.progress
def evaluate(as_json: bool, **settings: Any) -> None:
    """Score a model beside copying and a random warp. DATA is footage that the model has not seen."""
    from latent_augment.evaluation import scores, summary

    click.echo((json.dumps if as_json else summary.describe_scores)(scores.evaluate(**settings)))


COMMANDS = [info, motions, evaluate]
