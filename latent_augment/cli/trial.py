"""The command that measures what a model gains on the user's own labels."""

import dataclasses
import json
from typing import Any

import click

from latent_augment.cli import options


@click.command()
@click.argument("labelled", type=options.INPUT)
@options.weights(default="faces")
@click.option("--labels", type=options.INPUT, help="The labels, if LABELLED holds only their pictures.")
@click.option("--test", type=options.INPUT, help="A separate test set, in place of cross-validation.")
@click.option("--task", type=click.Choice(["keypoints", "masks", "boxes", "classes"]), help="[default: by the labels]")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=5.0, help="For the whole trial.")
@click.option("--iterations", type=options.COUNT, help="Of each probe, in place of --minutes, to repeat a trial.")
@click.option("--pretrained", is_flag=True, help="Fine-tune a ResNet-18 (47 MB). It needs about 20 minutes.")
@options.region
@options.backgrounds
@click.option("--device", help="Where the probes train.  [default: a GPU if there is one]")
@click.option("--workers", type=options.COUNT, help="Processes.  [default: the cores, up to 16; 4 on a GPU]")
@options.seed
@options.as_json
@options.progress
def trial(as_json: bool, **settings: Any) -> None:
    """Measure whether the model helps on your labels, and with which settings.

    LABELLED is COCO JSON, a CSV file, or a folder: YOLO, masks, a DeepLabCut project, or a folder for each class.
    """
    from latent_augment.trial import trial

    with options.settings_errors():
        report = trial(**settings)
    click.echo(json.dumps(dataclasses.asdict(report)) if as_json else report)
