"""Learn from video how objects move, and apply that motion to still images as an augmentation."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latent_augment.transforms.loader import AugmentedLoader
    from latent_augment.transforms.two_hosts import LatentLinearAugment

__all__ = ["AugmentedLoader", "LatentLinearAugment"]

# Imported at first use, so that the command line can start without torch.
_MODULES = {"AugmentedLoader": "transforms.loader", "LatentLinearAugment": "transforms.two_hosts"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if "albumentations" in sys.modules:  # `A.load` knows only the transforms that have been imported.
        importlib.import_module("latent_augment.transforms.albumentations")
    return getattr(importlib.import_module(f"latent_augment.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
