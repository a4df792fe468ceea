"""Telling a label file's or folder's format."""

from collections.abc import Sequence
from pathlib import Path

from latent_augment.datasets.formats.coco import open_coco
from latent_augment.datasets.formats.folders import open_files
from latent_augment.datasets.formats.names import Pictures
from latent_augment.datasets.formats.tables import open_tables
from latent_augment.datasets.marks import LabelSet
from latent_augment.errors import FootageError
from latent_augment.footage.labels.matching import label_files


def open_labels(path: Path, folder: Path, files: Sequence[Path]) -> LabelSet:
    """The labels of the pictures `files`, which lie under `folder`. All paths are absolute."""
    (kind, found), pictures = label_files(path), Pictures(folder, files)
    if kind == "coco":
        labels = open_coco(path, pictures)
    elif kind == "tables":
        labels = open_tables(path, [file for file, _ in found], pictures)
    else:
        labels = open_files(path, kind, found, pictures)
    if not labels.entries:
        example = f", such as {labels.unmatched[0]!r}" if labels.unmatched else ""
        raise FootageError(f"No label in {path} is of a picture in {folder}{example}. Check both paths.")
    return labels
