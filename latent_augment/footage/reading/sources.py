"""Which files belong together: each video, each run of numbered pictures, and a folder's other pictures."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path
from typing import Literal

from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES, VIDEO_SUFFIXES, find_files, natural_order
from latent_augment.files.pictures import has_pages

Role = Literal["data", "stills", "backgrounds"]

Skipped = list[tuple[str, str]]  # a name, and what became of it

LONG_RUN = 8  # pictures. Of a name's numbers, the last that makes so long a run counts the frames.
_PAGED = (".png", ".tif", ".tiff", ".webp")
TOOLS_HASH = re.compile(r"^[0-9a-f]{8}-|_\w{3,4}\.rf\.[0-9a-zA-Z]+$")  # that Label Studio and Roboflow add to a name
# What a project's folders hold beside the footage, by their names.
NO_FOOTAGE = {
    "labelled frames": re.compile("labell?ed[-_]data", re.IGNORECASE),
    "masks": re.compile(r"(.*[-_ ])?(annotations?|masks?|labels|gt|ground[-_ ]?truth|segmentation\w*)", re.IGNORECASE),
}
_NOTES = (".csv", ".db", ".h5", ".ini", ".json", ".md", ".pickle", ".txt", ".xml", ".yaml", ".yml", "")


@dataclass(frozen=True)
class Source:
    """What is decoded and cached as one. Whether numbered pictures are really frames shows only in their content."""

    kind: Literal["video", "stack", "numbered", "loose"]
    role: Role
    root: Path
    label: str  # what names start with: nothing for a lone DATA folder, else the root's name
    files: tuple[Path, ...]
    pattern: str

    @property
    def is_one_file(self) -> bool:
        return self.kind in ("video", "stack")

    @property
    def name(self) -> str:
        return self.name_of(self.files[0].with_name(self.pattern))

    def name_of(self, file: Path) -> str:
        """A printable name relative to the root."""
        name = "/".join(filter(None, (self.label, *file.parts[len(self.root.parts) :])))
        return name.encode(errors="replace").decode()


def find_sources(
    data: Sequence[Path],
    stills: Sequence[Path],
    backgrounds: Sequence[Path],
    labelled: Sequence[Path],
    skipped: Skipped,
) -> list[Source]:
    """Each file once. Stills and backgrounds keep their role even where they lie inside DATA.

    `labelled` pictures that are no footage become stills.
    """
    roles: dict[Role, Sequence[Path]] = {"backgrounds": backgrounds, "stills": stills, "data": data}
    sources = []
    taken: set[Path] = set()
    for role, given in roles.items():
        paths = [Path(os.path.abspath(path)) for path in given]
        for path in paths:
            if not path.exists():
                raise FootageError(f"{path} does not exist.")
            root, files = path if path.is_dir() else path.parent, find_files(path)
            if not any(file.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES for file in files):
                kinds = ", ".join(sorted(suffix[1:] for suffix in VIDEO_SUFFIXES))
                raise FootageError(f"{path} holds no videos ({kinds}) and no pictures. Convert them to one of those.")
            label = "" if role == "data" and len(paths) == 1 else _label(root, paths)
            files = [file for file in files if file not in taken]
            sources += _gather(_footage_among(files, root, skipped), role, root, label)
            taken.update(files)
    used = {file for source in sources for file in source.files}
    for folder, group in groupby(sorted(set(labelled) - used), lambda file: file.parent):
        sources += _gather(list(group), "stills", folder, folder.name)
    return sources


def _label(root: Path, paths: Collection[Path]) -> str:
    """The shortest end of `root` that tells it from the other inputs."""
    shared = _shared_levels([root.parent.parts, *(path.parent.parts for path in paths)])
    return "/".join(part.strip("\\/") for part in root.parts[shared:])


def _footage_among(files: list[Path], root: Path, skipped: Skipped) -> list[Path]:
    """Names the rest, apart from notes and tables."""
    footage, others = [], Counter[tuple[str, str]]()
    for file in files:
        suffix, folders = file.suffix.lower(), file.parts[len(root.parts) : -1]
        kinds = [(n, kind) for n, name in enumerate(folders) for kind, key in NO_FOOTAGE.items() if key.fullmatch(name)]
        if suffix in PICTURE_SUFFIXES and kinds:
            depth, kind = kinds[0]
            others["/".join([*folders[: depth + 1], ""]), f"taken for {kind}; if it is footage, give it as DATA"] += 1
        elif suffix in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
            footage.append(file)
        elif suffix not in _NOTES:
            others[f"*{suffix}", "not a known kind of video or picture; convert any footage to mp4"] += 1
    skipped += [(f"{name} ({count} files)" if count > 1 else name, reason) for (name, reason), count in others.items()]
    return footage


def _gather(files: list[Path], role: Role, root: Path, label: str) -> list[Source]:
    sources, patterns = [], {}
    for file in files:
        if (suffix := file.suffix.lower()) in VIDEO_SUFFIXES or (suffix in _PAGED and has_pages(file)):
            sources.append(
                Source("video" if suffix in VIDEO_SUFFIXES else "stack", role, root, label, (file,), file.name)
            )
        else:
            stem = TOOLS_HASH.sub("", file.stem)
            starred = [f"{stem[: m.start()]}*{stem[m.end() :]}{suffix}" for m in re.finditer("[0-9]+", stem)]
            patterns[file] = [(file.parent, pattern) for pattern in starred[::-1] or [file.name]]
    lengths, runs = Counter(key for keys in patterns.values() for key in keys), defaultdict(list)
    for file, keys in patterns.items():
        runs[max(keys, key=lambda key: lengths[key] >= LONG_RUN or lengths[key] > 1 == lengths[keys[0]])].append(file)
    loose: dict[Path, list[Path]] = defaultdict(list)
    for (folder, pattern), run in runs.items():
        if role == "data" and len(run) > 1:
            run.sort(key=lambda file: natural_order(TOOLS_HASH.sub("", file.stem)))
            sources.append(Source("numbered", role, root, label, tuple(run), pattern))
        else:
            loose[folder] += run
    return sources + [Source("loose", role, root, label, tuple(run), "*") for run in loose.values()]


def _shared_levels(paths: Iterable[Sequence[str]]) -> int:
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def groups_of(names: Collection[str]) -> dict[str, str]:
    """Each name's top-level folder, below the levels that all share; the name itself where files lie flat."""
    parts = {name: name.split("/") for name in names}
    shared = _shared_levels(parts.values())
    return {name: "/".join(path[: shared + 1]) for name, path in parts.items()}
