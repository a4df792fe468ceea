"""The arguments that several commands share."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

INPUT = click.Path(exists=True, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

data = click.argument("data", nargs=-1, required=True, type=INPUT)
boxes = click.option("--boxes", type=INPUT_FILE, help="Like --labels, but files without a box are left out.")
labels = click.option("--labels", type=INPUT, help="COCO, CSV, or a folder: YOLO, masks or a DeepLabCut project.")
cache = click.option("--cache", type=FOLDER, help="For decoded footage.  [default: ~/.cache/latent-augment]")
progress = click.option(
    "--progress/--no-progress",
    default=lambda: sys.stderr.isatty(),
    show_default="in a terminal",
    help="Show progress bars.",
)
seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="The random seed.")
backgrounds = click.option("--backgrounds", type=INPUT, help="Pictures for new scenery.  [default: stock photos]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_REGIONS = click.Choice(["auto", "full", "boxes", "mask"])
region = click.option("--region", type=_REGIONS, default="auto", help="Find the object, or take it as given.")


@contextlib.contextmanager
def settings_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:  # the transform's own checks of its settings
        raise click.ClickException(str(error)) from None


def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def names(*declarations: str, help: str) -> Callable:
    return click.option(*declarations, multiple=True, callback=split, metavar="NAME,...", help=help)


def weights(**settings: Any) -> Callable:
    return click.option("--weights", help="A shipped name, a file, or hf://owner/repo/file.", **settings)
