"""A labelled data set's pictures and labels, in any format that `apply` reads, or in a folder for each class."""

import functools
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latent_augment.datasets.formats.opening import open_labels
from latent_augment.datasets.marks import Entry, Marks
from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES, find_files
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.footage.labels.tables import parse_table
from latent_augment.footage.reading.sources import NO_FOOTAGE

SPLITS = {"train", "training", "val", "valid", "validation", "test"}  # folders that are no classes


class Labelled(NamedTuple):
    """One picture, which is decoded only if it is used."""

    name: str
    folder: str  # its recording, if its pictures have folders
    read: Callable[[], tuple[np.ndarray, Marks]]  # (H, W, 3) uint8, and its labels
    category: str | None = None


def read_labelled(path: Path, labels: Path | None = None) -> tuple[list[Labelled], list[tuple[str, str]]]:
    """The labelled pictures, and what is left out with the reason."""
    path = Path(os.path.abspath(path))
    if not path.exists():
        raise FootageError(f"{path} does not exist.")
    folder = path if path.is_dir() else path.parent
    if not path.is_dir() and not find_files(folder, PICTURE_SUFFIXES):  # as in COCO's own layout
        folder = folder.parent
    everything = find_files(folder)
    if not (pictures := [file for file in everything if file.suffix.lower() in PICTURE_SUFFIXES]):
        raise FootageError(f"{folder} holds no pictures. Give their folder, and the labels as --labels.")
    source = Path(os.path.abspath(labels)) if labels else path if path.is_file() else _labels_in(folder, everything)
    if source is None:
        return _in_class_folders(folder, pictures), []
    given = open_labels(source, folder, pictures)
    found = [_labelled(file, folder, given.entries[file]) for file in pictures if file in given.entries]
    return found, [(name, "it has labels but no picture") for name in given.unmatched]


def _labelled(file: Path, folder: Path, entry: Entry | None, category: str | None = None) -> Labelled:
    name = file.relative_to(folder)
    return Labelled(name.as_posix(), name.parent.as_posix(), functools.partial(_read, file, entry), category)


def _read(file: Path, entry: Entry | None) -> tuple[np.ndarray, Marks]:
    picture = read_picture(file)
    return to_rgb(picture), entry.marks(picture.size) if entry else Marks()


def _labels_in(folder: Path, files: list[Path]) -> Path | None:
    """The one label file, or the folder itself if it is a project or has a file for each picture."""
    if any(file.match("CollectedData*.csv") for file in files):
        return folder
    if len(shared := [file for file in files if _is_label_file(file)]) > 1:
        raise FootageError(f"{shared[0]} and {shared[1]} both hold labels. Give the one to use, and a test as --test.")
    own = [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES | {".txt"}]
    beside = max(Counter(file.with_suffix("") for file in own).values()) > 1
    apart = any(NO_FOOTAGE["masks"].fullmatch(name) for file in own for name in file.relative_to(folder).parts[:-1])
    return shared[0] if shared else folder if beside or apart else None


def _is_label_file(file: Path) -> bool:
    if file.suffix.lower() == ".json":
        return b'"annotations"' in file.read_bytes()
    try:
        return file.suffix.lower() == ".csv" and bool(parse_table(file))
    except FootageError:
        return False


def _in_class_folders(folder: Path, pictures: list[Path]) -> list[Labelled]:
    places = [file.relative_to(folder).parts[:-1] for file in pictures]
    depth = int(all(len(place) > 1 and place[0].lower() in SPLITS for place in places))
    if not all(places) or len({place[depth] for place in places} - SPLITS) < 2:
        raise FootageError(
            f"{folder} holds no labels that can be read. Give COCO JSON, a CSV file, YOLO's text files, masks, a "
            "DeepLabCut project, or two or more folders that each hold the pictures of one class."
        )
    return [_labelled(file, folder, None, place[depth]) for file, place in zip(pictures, places, strict=True)]
