"""Augmenting a folder tree offline."""

import hashlib
import io
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.folders import PICTURE_SUFFIXES, find_files
from latent_augment.functional import Augmenter, warp_images
from latent_augment.pictures import read_picture
from latent_augment.transforms.layouts import from_pil, to_pil

DIRECT_MODES = ("L", "RGB", "RGBA", "I;16", "I;16B", "I", "F")
QUALITY = 95  # of the lossy formats


@dataclass
class Outcome:
    written: int = 0
    without_object: list[Path] = field(default_factory=list)
    broken: list[tuple[Path, str]] = field(default_factory=list)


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
    targets = {
        file: [destination / name.with_stem(f"{name.stem}_{n + 1}") for n in range(variants)]
        for file, name in names.items()
    }
    _check_targets(targets, overwrite)
    augmenter.moves([0])  # loads the model and checks the motions' names before any file is written

    outcome = Outcome()
    pool = ThreadPoolExecutor(workers or min(8, os.cpu_count() or 1))
    try:
        jobs = [pool.submit(_augment, file, targets[file], augmenter, _generator(seed, names[file])) for file in files]
        for file, job in zip(tqdm(files, unit="picture", disable=not progress), jobs, strict=True):
            try:
                if job.result():
                    outcome.written += variants
                else:
                    outcome.without_object.append(file)
            except FootageError as error:
                outcome.broken.append((file, str(error)))
    finally:
        pool.shutdown(cancel_futures=True)
    return outcome


def _check_targets(targets: dict[Path, list[Path]], overwrite: bool) -> None:
    sources = {file.resolve() for file in targets}
    places = Counter(target.resolve() for group in targets.values() for target in group)
    for place, count in places.items():
        if place in sources or count > 1:
            raise LatentAugmentError(f"{place} is a source picture, or would be written twice. Choose another DST.")
        if place.exists() and not overwrite:
            raise LatentAugmentError(f"{place} exists. Choose another DST, or pass --overwrite to replace variants.")


def _generator(seed: int, name: Path) -> torch.Generator:
    digest = hashlib.sha256(os.fsencode(f"{seed}/{name.as_posix()}")).digest()
    return torch.Generator().manual_seed(int.from_bytes(digest[:7]))


def _augment(file: Path, targets: list[Path], augmenter: Augmenter, generator: torch.Generator) -> bool:
    """False, with nothing written, if no object is found: a copy would only repeat the source."""
    picture = read_picture(file)
    profile = None if picture.mode == "CMYK" else picture.info.get("icc_profile")
    if picture.mode not in DIRECT_MODES:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    image = from_pil(picture)[None]
    if augmenter.region == "auto" and not augmenter.model().locate(image[:, :3]).any():
        return False
    for target in targets:
        moved = warp_images(image, augmenter.warp(image, augmenter.draw(1, generator)))
        encoded = io.BytesIO()
        encoded.name = target.name  # Pillow takes the format from the name
        lossy: dict[str, Any] = {} if target.suffix.lower() in (".tif", ".tiff") else {"quality": QUALITY}
        try:
            to_pil(moved[0], picture).save(encoded, icc_profile=profile, **lossy)
        except (OSError, ValueError) as error:
            raise FootageError(f"cannot be saved as {target.suffix}: {error}") from None
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        partial.write_bytes(encoded.getvalue())
        partial.replace(target)
    return True
