"""Errors whose message is all that a user needs: the command line prints them without a traceback."""


class LatentAugmentError(Exception):
    """Base of the errors below."""


class WeightsError(LatentAugmentError, ValueError):
    """A weights file is missing, damaged, foreign or too new."""


class FootageError(LatentAugmentError, ValueError):
    """The training data cannot be used."""


class TrainingError(LatentAugmentError, RuntimeError):
    """A run cannot start or go on."""


class MotionError(LatentAugmentError, ValueError):
    """A motion's name is unknown or cannot be used."""
