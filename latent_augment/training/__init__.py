"""Learning a class of objects from footage. Needs the `train` extra."""

from latent_augment.training.run import train as train
