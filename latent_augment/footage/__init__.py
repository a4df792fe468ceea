"""Videos, frame folders and stills -> tracks of one object through one shot. Needs the `train` extra."""

from latent_augment.footage.load import load_footage
from latent_augment.footage.track import Footage, Track

__all__ = ["Footage", "Track", "load_footage"]
