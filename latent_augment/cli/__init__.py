"""The command line: argument parsing only. Each command imports its own code, so that --help is quick."""

from typing import Any

import click

from latent_augment.cli import models, pictures, training, trial
from latent_augment.errors import LatentAugmentError

TRAIN_EXTRA = "av cv2 huggingface_hub jinja2 joblib lightning_fabric matplotlib pycocotools scipy transformers"


class Commands(click.Group):
    """Turns the errors that a user can mend into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in TRAIN_EXTRA.split():
                raise
            raise click.ClickException(
                f'This command needs the train extra ({error.name} is missing). In a clone, run: pip install ".[train]"'
            ) from None
        except BrokenPipeError:
            raise
        except (LatentAugmentError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=Commands,
    commands=[*pictures.COMMANDS, *models.COMMANDS, *training.COMMANDS, trial.trial],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="latent-augment")
def main() -> None:
    """Learn from video how objects move, and apply that motion to still images."""
