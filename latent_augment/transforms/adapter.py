"""What the adapters share: one constructor, and settings that read and write like attributes."""

from typing import Any

from latent_augment.checkpoint import Weights
from latent_augment.config import DEFAULT_STEPS
from latent_augment.transforms.augmenter import Augmenter, Device, Motions, Steps


class _Setting:
    """An attribute that the adapter's `Augmenter` holds, so that setting it is checked and takes effect."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, adapter: "Adapter | None", owner: type) -> Any:
        return self if adapter is None else getattr(adapter.augmenter, self.name)

    def __set__(self, adapter: "Adapter", value: Any) -> None:
        adapter.augmenter = adapter.augmenter.replace(**{self.name: value})


class Adapter:
    """Goes first among an adapter's bases. The arguments are those of `Augmenter`."""

    p: Any = _Setting()
    steps: Any = _Setting()
    weights: Any = _Setting()
    device: Any = _Setting()
    motions: Any = _Setting()
    region: Any = _Setting()

    def __init__(
        self,
        p: float = 0.5,
        steps: Steps = DEFAULT_STEPS,
        weights: Weights = "faces",
        device: Device = None,
        motions: Motions = None,
        region: str = "auto",
    ) -> None:
        self.augmenter = Augmenter(p, steps, weights, device, motions, region)
        self._init_host()

    def _init_host(self) -> None:
        """Run the constructor of the host's base class."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.augmenter.describe()})"
