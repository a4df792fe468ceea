"""Which frame of which source each of the user's boxes belongs to."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from latent_augment.errors import FootageError
from latent_augment.footage.reading.box_files import read_labels
from latent_augment.footage.reading.sources import Source

Boxes = dict[int, list[tuple[float, float, float, float]]]
"""A source's boxes by frame number, in pixels of the upright original."""

Target = tuple[int, int | None]  # a source's index, and the frame number if the name settles it


def assign_labels(path: Path, sources: Sequence[Source], skipped: list[tuple[str, str]]) -> list[Boxes]:
    """The boxes of each source. A name is relative to the source's root, or any unambiguous end of the full path."""
    relative, endings = _index(sources)
    assigned: list[Boxes] = [{} for _ in sources]
    unknown: dict[str, None] = {}
    for label in read_labels(path):
        name = _normal(label.file)
        targets = relative.get(name) or endings.get(name)
        if not targets:
            unknown[label.file] = None
            continue
        if len(targets) > 1:
            raise FootageError(f"{label.place}: {label.file!r} fits {len(targets)} files. Give more of its path.")
        source, number = targets[0]
        if number is None and (number := label.frame) is None:
            raise FootageError(f"{label.place}: a box in {label.file!r} needs a frame number.")
        boxes = assigned[source].setdefault(number, [])
        if label.box not in boxes:
            boxes.append(label.box)
    if not any(assigned):
        raise FootageError(
            f"No file named in {path} is in the footage, such as {next(iter(unknown), '')!r}. "
            f"Names are relative to the data folder, such as {sources[-1].name_of(sources[-1].files[0])!r}."
        )
    skipped += [(name, f"it has boxes in {path.name} but is not in the footage") for name in unknown]
    return assigned


def _normal(name: str) -> tuple[str, ...]:
    """macOS writes accents in file names apart from their letters, and spreadsheets may hold no-break spaces."""
    return PurePosixPath(unicodedata.normalize("NFKC", name)).parts


def _index(sources: Sequence[Source]) -> list[dict[tuple[str, ...], list[Target]]]:
    relative, endings = defaultdict(list), defaultdict(list)
    for n, source in enumerate(sources):
        if source.role == "backgrounds":
            continue
        paths: dict[Path, Target] = {
            file: (n, None if source.kind == "video" else number) for number, file in enumerate(source.files)
        }
        if source.kind == "numbered":  # a folder of frames may be named like a video
            paths[source.files[0].parent] = (n, None)
        for path, target in paths.items():
            parts = _normal(path.as_posix())
            relative[parts[len(source.root.parts) :]].append(target)
            for start in range(len(parts)):
                endings[parts[start:]].append(target)
    return [relative, endings]
