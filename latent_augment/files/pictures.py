"""Picture files, read as a viewer shows them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from latent_augment.errors import FootageError


def read_picture(path: Path) -> Image.Image:
    """The picture in its own mode, turned upright by its EXIF orientation. The error's message omits the path."""
    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture)
    except UnidentifiedImageError:
        raise FootageError("not a picture that Pillow can read; save it as JPEG or PNG") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise FootageError(f"cannot be read: {error}") from None


def to_rgb(picture: Image.Image) -> np.ndarray:
    """(H, W, 3) uint8."""
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:  # the colour under a transparent pixel is arbitrary
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.array(picture.convert("RGB"))
