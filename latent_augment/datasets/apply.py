"""Augmenting a folder tree offline, with its labels."""

import functools
import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from latent_augment.datasets.marks import Entry, LabelSet
from latent_augment.datasets.variants import NotWhole, make_variants
from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.files.atomic import atomic_write
from latent_augment.files.folders import PICTURE_SUFFIXES, find_files
from latent_augment.functional import Augmenter
from latent_augment.model.loading import find_weights

MAX_WORKERS = 16  # unless more are asked for: each holds a picture in memory
LONGEST_NAME = 255  # bytes, on common file systems
LABEL_SUFFIXES = (".csv", ".h5", ".json", ".txt", ".xml")
UNFINISHED = ".latent-augment-unfinished"  # in DST while a run lasts. It holds a digest of what the run depends on.


@dataclass
class Outcome:
    written: int = 0
    skipped: list[tuple[Path | str, str]] = field(default_factory=list)  # with the reason
    is_whole: bool = True  # False if a good picture's variants could not be written


@dataclass
class _Job:
    file: Path
    entry: Entry | None
    key: str
    targets: dict[str, list[Path]]  # by tag: the variant, and its own label file if it has one
    resumes: bool = False


def apply_to_folder(
    source: Path,
    destination: Path,
    augmenter: Augmenter,
    *,
    labels: Path | None = None,
    variants: int = 1,
    originals: bool = False,
    seed: int = 0,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Outcome:
    """Mirror `source` with `name_1.ext`, `name_2.ext`, ... for each picture in which an object is found.

    The result depends on the seed and each picture's relative path, not on the other files or on `workers`.
    """
    source, destination = (Path(os.path.abspath(path)) for path in (source, destination))
    folder, everything = source if source.is_dir() else source.parent, find_files(source)
    if not (files := [file for file in everything if file.suffix.lower() in PICTURE_SUFFIXES]):
        raise LatentAugmentError(f"{source} holds no pictures.")
    if destination.resolve().is_relative_to(source.resolve()):
        raise LatentAugmentError(f"{destination} lies in {source}. Write the variants outside their source.")
    given = _open_labels(labels, folder, files)
    outcome, place = Outcome(skipped=_left_out(everything, files, given)), _placer(folder, destination, given)
    tags, jobs = [""] * originals + [f"_{n + 1}" for n in range(variants)], []
    for file in [file for file in files if file in given.entries] if labels else files:
        entry = given.entries.get(file)
        own = [file, entry.own_file] if entry and entry.own_file else [file]
        targets = {tag: [place(path).with_stem(path.stem + tag) for path in own] for tag in tags}
        jobs.append(_Job(file, entry, f"{seed}/{file.relative_to(folder).as_posix()}", targets))
    augmenter.check()  # before any file is written

    inputs = [*files, *given.shared, *given.notes, *filter(None, (e.own_file for e in given.entries.values()))]
    marker, digest = (
        destination / UNFINISHED,
        _digest(augmenter, seed, tags, [find_weights(augmenter.weights), *inputs]),
    )
    resumes = marker.is_file() and marker.read_bytes() == digest
    outputs = [path for job in jobs for paths in job.targets.values() for path in paths]
    _check_targets(inputs, outputs + [place(path) for path in given.shared + given.notes], overwrite or resumes)
    # What an overwriting run finds in DST may be older than it is, so it cannot resume.
    is_own = resumes or not any(os.path.lexists(path) for path in outputs)
    _write(marker, digest if is_own else b"")
    for job in jobs:
        job.resumes = resumes

    parts = []
    for job, (done, error) in zip(
        tqdm(jobs, unit="picture", disable=not progress), _run(augmenter, jobs, workers), strict=True
    ):
        if isinstance(error, FootageError):
            outcome.skipped.append((job.file, str(error)))
            outcome.is_whole &= not isinstance(error, NotWhole)
        elif error:
            raise error
        parts += done
        outcome.written += max(0, len(done) - originals)
    for path, content in (
        [*given.write_shared(parts), *((note, note.read_bytes()) for note in given.notes)] if parts else ()
    ):
        _write(place(path), content)
    marker.unlink()
    return outcome


def _open_labels(path: Path | None, folder: Path, files: Sequence[Path]) -> LabelSet:
    if path is None:
        return LabelSet(folder)
    from latent_augment.datasets.formats.opening import open_labels

    return open_labels(Path(os.path.abspath(path)), folder, files)


def _left_out(everything: Sequence[Path], pictures: Sequence[Path], labels: LabelSet) -> list[tuple[Path | str, str]]:
    if labels.entries:
        used = {*labels.entries, *(entry.own_file for entry in labels.entries.values())}
        groups = {"it has no labels": [file for file in pictures if file not in used]}
        groups["it has labels but is not in SRC"] = labels.unmatched  # type: ignore[assignment]
    else:
        found = [file for file in everything if file.suffix.lower() in LABEL_SUFFIXES]
        groups = {"it may hold labels, which fit the variants only if you give --labels": found}
    return [(f"{x[0]} and {len(x) - 1} more" if x[1:] else x[0], reason) for reason, x in groups.items() if x]


def _placer(folder: Path, destination: Path, labels: LabelSet) -> Callable[[Path], Path]:
    """Where each file's copy goes. Folders of pictures and of their label files stay side by side, as YOLO needs."""
    apart = labels.root.is_dir() and not labels.root.is_relative_to(folder)
    roots = [Path(os.path.commonpath([folder, labels.root])) if apart else folder, labels.root.parent]
    return lambda path: destination / path.relative_to(next(filter(path.is_relative_to, roots)))


def _digest(augmenter: Augmenter, seed: int, tags: Sequence[str], files: Sequence[Path]) -> bytes:
    states = [(file, (status := os.lstat(file)).st_size, status.st_mtime_ns) for file in files]
    return hashlib.sha256(ascii((augmenter, seed, tags, states)).encode()).hexdigest().encode()


def _check_targets(inputs: Sequence[Path], outputs: Sequence[Path], may_exist: bool) -> None:
    sources = {os.path.realpath(file) for file in inputs}
    for place, count in Counter(map(os.path.realpath, outputs)).items():
        if place in sources or count > 1:
            raise LatentAugmentError(f"{place} is a source file, or would be written twice. Choose another DST.")
        if os.path.exists(place) and not may_exist:
            raise LatentAugmentError(f"{place} exists. Choose another DST, or pass --overwrite to replace variants.")


def _run(augmenter: Augmenter, jobs: list[_Job], workers: int | None) -> DataLoader:
    """In processes, since half of the work holds Python's lock. A fork spares their imports, but breaks CUDA."""
    on_cpu = augmenter.model().device.type == "cpu"
    workers = min(workers or (min(os.cpu_count() or 1, MAX_WORKERS) if on_cpu else 1), len(jobs))
    start = "fork" if on_cpu and sys.platform == "linux" else "spawn"
    return DataLoader(
        jobs,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=functools.partial(_attempt, augmenter),
        num_workers=workers if workers > 1 else 0,
        multiprocessing_context=start if workers > 1 else None,
        generator=torch.Generator(),
    )


def _attempt(augmenter: Augmenter, job: Any) -> tuple[list[Any], Exception | None]:
    """The labels of each variant that is in place, and what stopped the rest. Raised, it would gain a traceback."""
    done: list[Any] = []
    paths = [path for paths in job.targets.values() for path in paths]
    try:
        if any(len(os.fsencode(path.name)) > LONGEST_NAME for path in paths):
            raise NotWhole("its variants' names would be too long; shorten its own")
        # Shared label files are written last, so the labels for them must be found again.
        if job.resumes and (job.entry is None or job.entry.own_file) and all(map(Path.exists, paths)):
            return [None] * len(job.targets), None
        made = make_variants(augmenter, job.file, job.entry, list(job.targets), job.key)
        for (picture, labels), own in zip(made, job.targets.values(), strict=True):
            for path, content in zip(own, (picture, labels), strict=False):
                if not (job.resumes and path.exists()):
                    _write(path, content)
            done.append(None if own[1:] else labels)
    except (OSError, ValueError) as error:
        return done, error
    return done, None


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
