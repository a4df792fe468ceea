"""Augmenting a folder tree offline."""

import functools
import hashlib
import io
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader
from tqdm import tqdm

from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.files.atomic import atomic_write
from latent_augment.files.folders import PICTURE_SUFFIXES, find_files
from latent_augment.files.pictures import has_deep_colour, has_pages, read_picture
from latent_augment.functional import Augmenter, warp_images
from latent_augment.transforms.samples.layouts import from_pil, to_pil

DIRECT_MODES = ("L", "RGB", "RGBA", "I;16", "I;16B", "I", "F")
MAX_WORKERS = 16  # unless more are asked for: each holds a picture in memory
LONGEST_NAME = 255  # bytes, on common file systems
QUALITY = 95  # of the lossy formats


@dataclass
class Outcome:
    written: int = 0
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason


def apply_to_folder(
    source: Path,
    destination: Path,
    augmenter: Augmenter,
    *,
    variants: int = 1,
    seed: int = 0,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Outcome:
    """Mirror `source` with `name_1.ext`, `name_2.ext`, ... for each picture in which an object is found.

    The result depends on the seed and each picture's relative path, not on the other files or on `workers`.
    """
    files = find_files(source, PICTURE_SUFFIXES)
    if not files:
        raise LatentAugmentError(f"{source} holds no pictures.")
    if destination.resolve().is_relative_to(source.resolve()):
        raise LatentAugmentError(f"{destination} lies in {source}. Write the variants outside their source.")
    names = {file: file.relative_to(source if source.is_dir() else source.parent) for file in files}
    numbers = range(1, variants + 1)
    targets = {
        file: [destination / name.with_stem(f"{name.stem}_{n}") for n in numbers] for file, name in names.items()
    }
    _check_targets(targets, overwrite)
    augmenter.moves([0])  # loads the model and checks the motions' names before any file is written

    on_cpu = augmenter.model().device.type == "cpu"
    workers = min(workers or (min(os.cpu_count() or 1, MAX_WORKERS) if on_cpu else 1), len(files))
    # Processes, since half of the work holds Python's lock. CUDA does not survive a fork.
    results: DataLoader = DataLoader(
        [(file, targets[file], f"{seed}/{names[file].as_posix()}") for file in files],  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=functools.partial(_attempt, augmenter),
        num_workers=workers if workers > 1 else 0,
        multiprocessing_context=None if on_cpu or workers == 1 else "spawn",
        generator=torch.Generator(),
    )
    outcome = Outcome()
    for file, result in zip(tqdm(files, unit="picture", disable=not progress), results, strict=True):
        if result is None:
            outcome.written += variants
        elif isinstance(result, FootageError):
            outcome.skipped.append((file, str(result)))
        else:
            raise result
    return outcome


def _attempt(augmenter: Augmenter, job: Any) -> Exception | None:
    try:
        return _augment(augmenter, *job)  # type: ignore[func-returns-value]
    except (OSError, ValueError) as error:  # returned, or its message would gain a traceback
        return error


def _check_targets(targets: dict[Path, list[Path]], overwrite: bool) -> None:
    sources = {os.path.realpath(file) for file in targets}
    places = Counter(os.path.realpath(target) for group in targets.values() for target in group)
    for place, count in places.items():
        if place in sources or count > 1:
            raise LatentAugmentError(f"{place} is a source picture, or would be written twice. Choose another DST.")
        if os.path.exists(place) and not overwrite:
            raise LatentAugmentError(f"{place} exists. Choose another DST, or pass --overwrite to replace variants.")


def _augment(augmenter: Augmenter, file: Path, targets: list[Path], key: str) -> None:
    if has_pages(file):
        raise FootageError("it has several pages or frames; save each as a picture of its own")
    if has_deep_colour(file):
        raise FootageError(
            "its variants would lose half of its 16 bits; save it with 8, or use the transform on an array"
        )
    picture = read_picture(file)
    profile = None if picture.mode == "CMYK" else picture.info.get("icc_profile")
    if picture.mode not in DIRECT_MODES:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    image = from_pil(picture)[None]
    seed = int.from_bytes(hashlib.sha256(os.fsencode(key)).digest()[:7])
    generator, boxes = torch.Generator().manual_seed(seed), None
    if augmenter.region == "auto":  # found once for all the variants
        boxes, augmenter = augmenter.model().locate(image), augmenter.replace(region="boxes")
        if not boxes.any():  # A copy would only repeat the source.
            raise FootageError("no object found")
    for target in targets:
        moved = warp_images(image, augmenter.warp(image, augmenter.draw(1, generator), boxes))
        lossy: dict[str, Any] = {} if target.suffix.lower() in (".tif", ".tiff") else {"quality": QUALITY}
        try:
            kind = Image.registered_extensions()[target.suffix.lower()]
            to_pil(moved[0], picture).save(encoded := io.BytesIO(), kind, icc_profile=profile, **lossy)
        except (KeyError, OSError, ValueError) as error:
            raise FootageError(f"cannot be saved as {target.suffix}: {error}") from None
        if len(os.fsencode(target.name)) > LONGEST_NAME:
            raise FootageError("its variants' names would be too long; shorten its own")
        with atomic_write(target) as output:
            output.write(encoded.getvalue())
