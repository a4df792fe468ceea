"""What the adapters share: one constructor, and settings that read and write like attributes."""

import dataclasses
from typing import Any

from latent_augment.augment.augmenter import Augmenter, Device, Folder, Motions, Steps
from latent_augment.model.loading import Weights


def _setting(name: str) -> Any:
    """An attribute that the adapter's `Augmenter` holds, so that setting it is checked and takes effect."""

    def change(adapter: Adapter, value: Any) -> None:
        adapter.augmenter = adapter.augmenter.replace(**{name: value})

    return property(lambda adapter: getattr(adapter.augmenter, name), change)


class Adapter:
    """Goes first among an adapter's bases. The arguments are those of `Augmenter`."""

    p, steps, weights, device, motions, region, scenery, backgrounds = (
        _setting(field.name) for field in dataclasses.fields(Augmenter)
    )

    def __init__(
        self,
        p: float = 0.5,
        steps: Steps = None,
        weights: Weights = "faces",
        device: Device = None,
        motions: Motions = None,
        region: str = "auto",
        scenery: float = 0.0,
        backgrounds: Folder = None,
    ) -> None:
        self.augmenter = Augmenter(p, steps, weights, device, motions, region, scenery, backgrounds)
        self._init_host()

    def _init_host(self) -> None:
        """Run the constructor of the host's base class."""

    def __repr__(self) -> str:
        return type(self).__name__ + repr(self.augmenter).removeprefix("Augmenter")
