"""The pictures and videos in a folder tree, as people keep them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

# Pillow reads HEIC only with a plug-in. It is listed so that a phone's photos are named as unread, not ignored.
PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".heic", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset({".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})

_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name.lower()))]


def find_files(root: Path, suffixes: Collection[str]) -> list[Path]:
    """The visible files under `root` with one of the suffixes, in natural order. `root` may be one such file."""
    if not root.is_dir():
        return [root] if root.suffix.lower() in suffixes else []
    found, visited = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [name for name in _visible(subfolders) if os.path.realpath(Path(folder, name)) not in visited]
        found += [Path(folder, name) for name in _visible(names) if os.path.splitext(name)[1].lower() in suffixes]
    return found


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(_HIDDEN)), key=natural_order)
