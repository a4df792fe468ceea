"""Learning a class of objects from footage. Needs the `train` extra."""

from latent_augment.training.evaluate import evaluate
from latent_augment.training.run import train

__all__ = ["evaluate", "train"]
