"""Picture files, read as a viewer shows them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from latent_augment.errors import FootageError


def read_picture(path: Path, at_least: int | None = None) -> Image.Image:
    """The picture in its own mode, turned upright by its EXIF orientation. The error's message omits the path.

    A JPEG may be decoded at a smaller size, whose sides are `at_least` so long.
    """
    with _opened(path) as picture:
        if at_least:
            picture.draft(None, (at_least, at_least))
        return ImageOps.exif_transpose(picture)


def read_pages(path: Path, about: int | None = None) -> Iterator[Image.Image]:
    """Each page or frame of a picture file, or about so many of them."""
    with _opened(path) as picture:
        count = getattr(picture, "n_frames", 1)
        for number in range(0, count, count // about + 1 if about else 1):
            picture.seek(number)
            yield ImageOps.exif_transpose(picture)


def has_pages(path: Path) -> bool:
    with contextlib.suppress(FootageError), _opened(path) as picture:
        return getattr(picture, "is_animated", False) and picture.format != "MPO"  # a photo with its previews
    return False


def has_deep_colour(path: Path) -> bool:
    """Whether the file holds more than the 8 bits of each colour that Pillow reads."""
    with _opened(path) as picture:
        return picture.mode[0] not in "IF" and ";16" in str(getattr(picture, "tile", ""))


def deep_peak(picture: Image.Image) -> float:
    """The brightest value of a picture of more than 8 bits, whose type does not say where white is; otherwise 0."""
    return float(np.nan_to_num(np.asarray(picture), posinf=0).max()) if picture.mode[0] in "IF" else 0.0


def to_rgb(picture: Image.Image, peak: float | None = None) -> np.ndarray:
    """(H, W, 3) uint8. In a picture of more than 8 bits, `peak` becomes white, or else its own brightest value."""
    if picture.mode[0] in "IF":
        scale = 255 / (peak or deep_peak(picture) or 1)
        picture = Image.fromarray(np.nan_to_num(np.asarray(picture, np.float32) * scale).clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.array(picture.convert("RGB"))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            yield picture
    except UnidentifiedImageError:
        raise FootageError("not a picture that Pillow can read; save it as JPEG or PNG") from None
    except (EOFError, OSError, RuntimeError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise FootageError(f"cannot be read: {error}") from None
