"""Which leaf of a torchvision sample is the photo that the nets look at."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors

from latent_augment.transforms.samples import advice
from latent_augment.transforms.samples.containers import Path, describe
from latent_augment.transforms.samples.strays import kind_of, words_of

_PHOTO_WORDS = {"frame", "frames", "im", "image", "images", "img", "imgs", "photo", "picture", "pixel", "rgb", "video"}


def find_photo(sample: Any, items: Mapping[Path, Any]) -> Path:
    """The picture whose key says so, else the first in colour, else the first that is least like a mask."""
    pictures = [path for path, value in items.items() if _is_picture(path, value)]
    if not pictures:
        raise TypeError(
            f"The sample holds no image, only: {', '.join(sorted({type(v).__name__ for v in items.values()}))}. "
            "Pass a PIL image, a tensor, a tv_tensors.Image or Video, or a NumPy array as the first argument."
        )
    if len(pictures) == 1:
        return pictures[0]
    photo = max(pictures, key=lambda path: (_named(path), _in_colour(items[path]), _form(items[path])))
    for other in pictures:
        alike = _named(photo) > 0 or (_in_colour(items[photo]) and _in_colour(items[other]))
        if alike and _in_one_list(photo, other, isinstance(sample, list)):
            raise TypeError(
                f"{describe(photo)} and {describe(other)} seem to be separate samples, and would get one warp. Call "
                "the transform on each; pictures of one scene go under keys of their own, and frames in a "
                f"tv_tensors.Video. {advice.HUGGING_FACE}"
            )
    return photo


def _is_picture(path: Path, value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 1 and (path in ((), (0,)) or _named(path) > 0)
    if isinstance(value, tv_tensors.TVTensor):
        return isinstance(value, tv_tensors.Image | tv_tensors.Video)
    return isinstance(value, Image.Image) or (isinstance(value, Tensor) and value.ndim > 1)


def _named(path: Path) -> int:
    """1 under a photo's key, -1 under a label's, and otherwise 0."""
    key = next((key for key in reversed(path) if isinstance(key, str)), "")
    return -1 if kind_of((key,)) else int(not _PHOTO_WORDS.isdisjoint(words_of(key)))


def _in_colour(picture: Any) -> bool:
    if isinstance(picture, Image.Image):  # A colour-coded mask has few colours.
        return len(picture.getbands()) > 2 and picture.getcolors(256) is None
    if isinstance(picture, np.ndarray):
        return picture.ndim == 3 and picture.shape[2] in (3, 4)
    return picture.ndim > 2 and picture.shape[-3] in (3, 4) and min(picture.shape[-2:]) > 8


def _form(picture: Any) -> int:
    if isinstance(picture, Image.Image):
        return 1 if picture.mode in ("1", "P", "I") else 2
    if type(picture) is Tensor:  # which may be any label
        return 0 if picture.ndim > 2 and picture.shape[-3] == 1 else -1
    return 2


def _in_one_list(first: Path, second: Path, outermost_too: bool) -> bool:
    """Whether the paths differ in one position alone. The arguments of a call are no list."""
    places = [n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b]
    if len(first) != len(second) or len(places) != 1:
        return False
    return isinstance(first[places[0]], int) and (places[0] > 0 or outermost_too)
