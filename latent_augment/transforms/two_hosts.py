"""The top-level `LatentLinearAugment`: one name for torchvision and albumentations, without importing the latter."""

import functools
import sys
from typing import Any

from torch import nn

from latent_augment.transforms.torchvision import LatentLinearAugment as ForTorchvision

# What the Compose of albumentations 2.0.8, and that of AlbumentationsX, first asks of its members.
_ASKED_BY_COMPOSE = ("available_keys", "invocation_key")
_IMPORT_FIRST = (
    "This LatentLinearAugment was built before albumentations was imported, so it serves only torchvision. "
    "Put `import albumentations` above the line that builds it."
)


class LatentLinearAugment(ForTorchvision):
    """Moves the objects in an image as they move in video. The arguments are those of `functional.Augmenter`.

    Positional arguments follow torchvision's rules. If albumentations has been imported, the instance is also a real
    `DualTransform`, and keyword arguments follow albumentations' rules.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> LatentLinearAugment:
        return _blank(cls, "albumentations" in sys.modules and not hasattr(cls, "apply_to_keypoints"))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # Pickle cannot find the mixed class by name, and a copy must keep to the hosts that the original serves.
        unmixed = vars(type(self)).get("_unmixed")
        return _blank, (unmixed or type(self), unmixed is not None), self.__getstate__()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise TypeError(_IMPORT_FIRST)
        return super().__call__(*args)

    def __getattr__(self, name: str) -> Any:
        if name in _ASKED_BY_COMPOSE:
            raise TypeError(_IMPORT_FIRST)
        return super().__getattr__(name)


def _blank(cls: type, mixed: bool) -> Any:
    return object.__new__(_with_albumentations(cls) if mixed else cls)


@functools.cache
def _with_albumentations(cls: Any) -> Any:
    from latent_augment.transforms.albumentations import LatentLinearAugment as ForAlbumentations

    class ForBoth(ForAlbumentations, cls):
        _unmixed = cls
        __getattr__ = nn.Module.__getattr__

        def _init_host(self) -> None:
            cls._init_host(self)
            ForAlbumentations._init_host(self)

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            host = nn.Module if args else ForAlbumentations
            return host.__call__(self, *args, **kwargs)

        def apply(self, img: Any, *args: Any, **params: Any) -> Any:
            """Both bases have a method of this name."""
            return nn.Module.apply(self, img) if callable(img) else super().apply(img, *args, **params)

        def to_dict_private(self) -> dict[str, Any]:
            return super().to_dict_private() | {"__class_fullname__": ForAlbumentations.get_class_fullname()}

    ForBoth.__name__ = ForBoth.__qualname__ = cls.__name__
    return ForBoth
