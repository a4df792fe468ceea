"""The commands that augment pictures."""

import contextlib
from pathlib import Path
from typing import Any

import click

from latent_augment.cli import options
from latent_augment.config import MAX_STEPS

_scenery = click.option("--scenery", type=click.FloatRange(0, 1), default=0.0, help="The chance of new surroundings.")


def _steps(_context: click.Context, _option: click.Parameter, value: str | None) -> list[float] | None:
    with contextlib.suppress(ValueError):
        steps = None if value is None else [float(part) for part in value.split(",")]
        if all(0 <= k <= MAX_STEPS for k in steps or ()):
            return steps
    raise click.BadParameter(f"give numbers from 0 to {MAX_STEPS:g} with commas between them, not {value!r}.")


@click.command()
@click.argument("images", nargs=-1, type=options.INPUT_FILE)
@options.labels
@click.option("--out", type=options.OUTPUT_FILE, default="sheet.png", help="A sheet (.png, .jpg) or an animated .gif.")
@options.weights(default="faces")
@click.option("--steps", default="0,1,2,4,8", callback=_steps, help="The columns. A GIF runs to the largest.")
@options.names("--motions", help="The motions to show.  [default: all]")
@options.region
@_scenery
@options.backgrounds
def preview(images: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Show each motion at rising steps. Without IMAGES, a bundled portrait is used."""
    from latent_augment.evaluation.preview import write_preview

    with options.settings_errors():
        write_preview(images, out, **settings)
    click.echo(f"Wrote {out}")


@click.command()
@click.argument("src", type=options.INPUT)
@click.argument("dst", type=options.FOLDER)
@options.labels
@click.option("--originals", is_flag=True, help="Copy the pictures and their labels too.")
@click.option("-n", "--variants", type=options.COUNT, default=1, help="Variants of each picture.")
@options.weights(default="faces")
@click.option("--steps", callback=_steps, help="K, or a range LOW,HIGH.  [default: the model's own]")
@options.names("--motions", help='The motions to draw from, or "all".  [default: the default set]')
@options.region
@_scenery
@options.backgrounds
@click.option("--device", help="Where the nets run, such as cuda.  [default: cpu]")
@options.seed
@click.option("--workers", type=options.COUNT, help="Processes.  [default: the cores, up to 16; 1 on a GPU]")
@click.option("--overwrite", is_flag=True, help="Replace variants that exist. Sources are never replaced.")
@options.progress
def apply(src: Path, dst: Path, weights: str, steps: Any, motions: Any, region: str, device: Any, **rest: Any) -> None:
    """Mirror SRC into DST with variants of each picture."""
    from latent_augment.datasets.apply import apply_to_folder
    from latent_augment.functional import Augmenter

    steps, motions = steps[0] if steps and len(steps) == 1 else steps, "all" if motions == ["all"] else motions or None
    with options.settings_errors():
        augmenter = Augmenter(1, steps, weights, device, motions, region, rest.pop("scenery"), rest.pop("backgrounds"))
        outcome = apply_to_folder(src, dst, augmenter, **rest)
    for file, reason in outcome.skipped:
        click.echo(f"Skipped {file}: {reason}", err=True)
    if not outcome.written:
        raise click.ClickException("No variant was written. If the pictures are tight crops, pass --region full.")
    click.echo(f"Wrote {outcome.written} variants to {dst}")
    if not outcome.is_whole:
        raise click.ClickException("Some pictures have no variants, since those could not be written whole.")


COMMANDS = [preview, apply]
