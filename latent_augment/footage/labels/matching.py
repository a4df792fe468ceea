"""Reading labels of any format, and finding the frame that each belongs to."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES, find_files
from latent_augment.footage.labels.coco import read_coco
from latent_augment.footage.labels.folders import read_masks, read_yolo
from latent_augment.footage.labels.label import Label
from latent_augment.footage.labels.tables import read_table
from latent_augment.footage.reading.sources import NO_FOOTAGE, TOOLS_HASH, Skipped, Source

Labels = dict[int, list[Label]]  # a source's, by frame number
Target = tuple[int, int | None]  # a source's index, and the frame number if the name settles it


def read_labels(path: Path, skipped: Skipped) -> list[Label]:
    """From a COCO or CSV file, or from a folder: a DeepLabCut project, YOLO's text files, or masks."""
    path = Path(os.path.abspath(path))
    kind, found = label_files(path)
    if kind in ("yolo", "masks"):
        labels = list((read_yolo if kind == "yolo" else read_masks)(found))
    else:
        labels = [label for file, _ in found for label in (read_coco if kind == "coco" else read_table)(file)]
    usable = list(filter(_has_area, labels))
    if not usable:
        raise FootageError(f"{path} holds no labels with an area. Give COCO, YOLO, DeepLabCut's CSV, masks or boxes.")
    if all(max(label.box) <= 2 and label.canvas != (1, 1) for label in usable):
        raise FootageError(f"The boxes in {path} look like fractions of the picture. Give them in pixels.")
    skipped += [(label.place, "it has no area") for label in labels if not _has_area(label)]
    return usable


def _has_area(label: Label) -> bool:
    return label.box[2] > label.box[0] and label.box[3] > label.box[1]


def label_files(path: Path) -> tuple[str, list[tuple[Path, Path]]]:
    """The format ("coco", "tables", "yolo" or "masks"), and each file with the folder that its name is relative to."""
    if not path.is_dir():
        return "coco" if path.suffix.lower() == ".json" else "tables", [(path, path.parent)]
    files = find_files(path)
    if tables := [(file, path) for file in files if file.match("CollectedData*.csv")]:
        return "tables", tables
    found: list[tuple[Path, Path]] = []
    for kind, suffixes in (("yolo", {".txt"}), ("masks", PICTURE_SUFFIXES)):
        for file in files:
            if file.suffix.lower() in suffixes and not file.name.lower().startswith(("classes", "readme")):
                inner = [up for up in file.parents if path in up.parents and NO_FOOTAGE["masks"].fullmatch(up.name)]
                found.append((file, inner[-1] if inner else path))
        if found:  # In a whole project, the labels have folders of their own.
            return kind, [(file, root) for file, root in found if root != path] or found
    return "masks", []


def assign_labels(labels: Sequence[Label], sources: Sequence[Source], skipped: Skipped) -> list[Labels]:
    """A name is relative to the source's root, or is an unambiguous end of the file's path, or ends in the former."""
    relative, endings = _index(sources)
    assigned: list[Labels] = [{} for _ in sources]
    unknown: dict[str, None] = {}
    for label in labels:
        name = name_parts(label.picture.as_posix() if label.picture else label.file)
        # A tool's path may be longer than the footage's own, and Label Studio puts a hash before the name.
        names = [name, (*name[:-1], TOOLS_HASH.sub("", name[-1]))] if name else []
        longer = (relative.get(full[start:]) for full in names for start in range(len(full)))
        if not (targets := relative.get(name) or endings.get(name) or next(filter(None, longer), None)):
            unknown[label.file] = None
            continue
        if len(targets) > 1:
            raise FootageError(f"{label.place}: {label.file!r} fits {len(targets)} files. Give more of its path.")
        source, number = targets[0]
        if number is None and (number := label.frame) is None:
            raise FootageError(f"{label.place}: a box in {label.file!r} needs a frame number.")
        known = assigned[source].setdefault(number, [])
        if all(other.box != label.box for other in known):
            known.append(label)
    if not any(assigned):
        raise FootageError(
            f"No file named in the labels is in the footage, such as {next(iter(unknown), '')!r}. "
            f"Names are relative to the data folder, such as {sources[-1].name_of(sources[-1].files[0])!r}."
        )
    skipped += [(name, "it has labels but is not in the footage") for name in unknown]
    return assigned


def name_parts(name: str) -> tuple[str, ...]:
    """macOS writes accents in file names apart from their letters, and spreadsheets may hold no-break spaces."""
    return PurePosixPath(unicodedata.normalize("NFKC", name)).parts


def _index(sources: Sequence[Source]) -> list[dict[tuple[str, ...], list[Target]]]:
    relative, endings = defaultdict(list), defaultdict(list)
    for n, source in enumerate(sources):
        if source.role == "backgrounds":
            continue
        paths: dict[Path, Target] = {}
        for number, file in enumerate(source.files):
            paths[file] = paths[file.with_suffix("")] = n, None if source.is_one_file else number
        if source.kind == "numbered":  # a folder of frames may be named like a video
            paths[source.files[0].parent] = (n, None)
        for path, target in paths.items():
            parts = name_parts(path.as_posix())
            relative[parts[len(source.root.parts) :]].append(target)
            for start in range(len(parts)):
                endings[parts[start:]].append(target)
    return [relative, endings]
