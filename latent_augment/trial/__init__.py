"""Measuring on a user's own labels whether a model helps, and with which settings. Needs the `train` extra."""

from latent_augment.trial.report import Report
from latent_augment.trial.study import trial

__all__ = ["Report", "trial"]
