"""One picture file's variants, encoded as it was."""

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from latent_augment.datasets.marks import Entry
from latent_augment.errors import FootageError
from latent_augment.fast.opencv import load_opencv
from latent_augment.files.pictures import has_deep_colour, has_pages, read_pages, read_picture
from latent_augment.functional import Augmenter, warp_images
from latent_augment.transforms.samples.layouts import DIRECT_MODES, channels_first, from_pil, to_pil

QUALITY = 95  # of the lossy formats
MOST_PIXELS = 2**28  # in all the pages of a file


class NotWhole(FootageError):
    """A picture is fine, but its variants could not be written without loss."""


def make_variants(
    augmenter: Augmenter, file: Path, entry: Entry | None, tags: Sequence[str], key: str
) -> Iterator[tuple[bytes, Any]]:
    """Each variant's content and labels. The tag "" is the picture itself. Nothing but `key` seeds the draws."""
    picture = _Deep(file) if has_deep_colour(file) else _Pages(file)
    images, size = picture.images, (picture.images.shape[-1], picture.images.shape[-2])
    if entry and images.ndim == 5:
        raise NotWhole("it has several pages or frames, and its labels name none; save each as a picture of its own")
    marks = entry and entry.marks(size)
    labels = marks.as_labels(size) if marks and augmenter.reads_labels else {}
    generator = torch.Generator().manual_seed(int.from_bytes(hashlib.sha256(os.fsencode(key)).digest()[:7]))
    for tag in tags:
        if not tag:
            yield file.read_bytes(), entry and marks and entry.variant(marks, size, tag)
            continue
        warp = augmenter.warp(images, augmenter.draw(1, generator), **labels)
        if (
            not warp.windows.numel()
            and warp.scenery is None
            and not augmenter.find(images.flatten(0, -4), **labels).any()
        ):
            raise FootageError("no object found")  # A copy would only repeat the source.
        yield (
            picture.encoded(warp_images(images, warp)),
            entry and marks and entry.variant(marks.moved(warp), size, tag),
        )


class _Pages:
    """What Pillow reads whole: a picture, or the pages of one as a clip."""

    def __init__(self, file: Path) -> None:
        self.suffix, pages = file.suffix.lower(), []
        for page in read_pages(file) if has_pages(file) else [read_picture(file)]:
            pages.append(page)
            if page.size != pages[0].size or len(pages) * page.width * page.height > MOST_PIXELS:
                raise NotWhole(f"its pages differ in size, or hold over {MOST_PIXELS:,} pixels; save each on its own")
        self.profile = None if pages[0].mode == "CMYK" else pages[0].info.get("icc_profile")
        if len(modes := {page.mode for page in pages}) > 1 or not modes <= DIRECT_MODES:
            mode = "RGBA" if any(page.has_transparency_data for page in pages) else "RGB"
            pages = [page.convert(mode) for page in pages]
        self.pages, frames = pages, [from_pil(page) for page in pages]
        self.images = (torch.stack(frames) if len(frames) > 1 else frames[0])[None]

    def encoded(self, images: Tensor) -> bytes:
        first, *rest = map(to_pil, images.flatten(0, -4), self.pages, strict=True)
        options: dict[str, Any] = {} if self.suffix in (".tif", ".tiff") else {"quality": QUALITY}
        if rest:
            durations = [page.info.get("duration", 0) for page in self.pages]
            options |= {
                "save_all": True,
                "append_images": rest,
                "duration": durations,
                "loop": first.info.get("loop", 0),
            }
        try:
            first.save(
                content := io.BytesIO(), Image.registered_extensions()[self.suffix], icc_profile=self.profile, **options
            )
        except (KeyError, OSError, ValueError) as error:
            raise NotWhole(f"cannot be saved as {self.suffix}: {error}") from None
        return content.getvalue()


class _Deep:
    """Colour of 16 bits, of which Pillow reads 8."""

    def __init__(self, file: Path) -> None:
        self.suffix, self.cv2 = file.suffix.lower(), load_opencv()
        if self.cv2 is None or has_pages(file):
            raise NotWhole('its 16 bits of colour need the "fast" extra, and a file for each page')
        with_alpha = read_picture(file).has_transparency_data
        flags = self.cv2.IMREAD_UNCHANGED if with_alpha else self.cv2.IMREAD_ANYDEPTH | self.cv2.IMREAD_COLOR
        self.images = channels_first(self.cv2.imdecode(np.fromfile(file, np.uint8), flags), batched=True)

    def encoded(self, images: Tensor) -> bytes:
        assert self.cv2
        return self.cv2.imencode(self.suffix, np.ascontiguousarray(images[0].permute(1, 2, 0).numpy()))[1].tobytes()
