"""Which files belong together: each video, each run of numbered pictures, and a folder's other pictures."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal

from latent_augment.errors import FootageError
from latent_augment.files.folders import PICTURE_SUFFIXES, VIDEO_SUFFIXES, find_files

Role = Literal["data", "stills", "backgrounds"]

_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")


@dataclass(frozen=True)
class Source:
    """What is decoded and cached as one. Whether numbered pictures are really frames shows only in their content."""

    kind: Literal["video", "numbered", "loose"]
    role: Role
    root: Path
    label: str  # what names start with: nothing for a lone DATA folder, else the root's name
    files: tuple[Path, ...]
    pattern: str

    @property
    def name(self) -> str:
        return self.name_of(self.files[0].with_name(self.pattern))

    def name_of(self, file: Path) -> str:
        """A printable name relative to the root."""
        name = "/".join(filter(None, (self.label, *file.parts[len(self.root.parts) :])))
        return name.encode(errors="replace").decode()


def find_sources(data: Sequence[Path], stills: Sequence[Path], backgrounds: Sequence[Path]) -> list[Source]:
    """Each file once. Stills and backgrounds keep their role even where they lie inside DATA."""
    roles: dict[Role, Sequence[Path]] = {"backgrounds": backgrounds, "stills": stills, "data": data}
    sources = []
    taken: set[Path] = set()
    for role, given in roles.items():
        paths = [Path(os.path.abspath(path)) for path in given]
        for path in paths:
            if not path.exists():
                raise FootageError(f"{path} does not exist.")
            files = find_files(path, PICTURE_SUFFIXES | VIDEO_SUFFIXES)
            if not files:
                kinds = ", ".join(sorted(suffix[1:] for suffix in VIDEO_SUFFIXES))
                raise FootageError(f"{path} holds no videos ({kinds}) and no pictures.")
            root = path if path.is_dir() else path.parent
            label = "" if role == "data" and len(paths) == 1 else _label(root, paths)
            sources += _gather([file for file in files if file not in taken], role, root, label)
            taken.update(files)
    return sources


def _label(root: Path, paths: Collection[Path]) -> str:
    """The shortest end of `root` that tells it from the other inputs."""
    return root.relative_to(os.path.commonpath([root.parent, *(path.parent for path in paths)])).as_posix()


def _gather(files: list[Path], role: Role, root: Path, label: str) -> list[Source]:
    sources = []
    runs = defaultdict(list)
    for file in files:
        if file.suffix.lower() in VIDEO_SUFFIXES:
            sources.append(Source("video", role, root, label, (file,), file.name))
        else:
            runs[file.parent, _LAST_NUMBER.sub("*", file.stem) + file.suffix.lower()].append(file)
    loose: dict[Path, list[Path]] = defaultdict(list)
    for (folder, pattern), run in runs.items():
        if role == "data" and len(run) > 1:
            sources.append(Source("numbered", role, root, label, tuple(run), pattern))
        else:
            loose[folder] += run
    return sources + [Source("loose", role, root, label, tuple(run), "*") for run in loose.values()]


def groups_of(names: Collection[str]) -> dict[str, str]:
    """Each name's top-level folder, below the levels that all share; the name itself where files lie flat."""
    parts = {name: name.split("/") for name in names}
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*parts.values(), strict=False))))
    return {name: "/".join(path[: shared + 1]) for name, path in parts.items()}
