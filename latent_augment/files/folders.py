"""The pictures and videos in a folder tree, as people keep them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

# Pillow reads HEIC only with a plug-in. It is listed so that a phone's photos are named as unread, not ignored.
PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".heic", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
_VIDEOS = (
    "3g2 3gp asf avi dv flv gif h264 h265 hevc m2ts m4v mjpeg mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv y4m"
)
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEOS.split())

STOCK_SCENERY = Path(__file__).parents[1] / "assets" / "scenery"

_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name.lower()))]


def find_files(root: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """The visible files under `root` in natural order, or those with one of the suffixes. `root` may be one."""
    found, visited = [] if root.is_dir() else [root], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [name for name in _visible(subfolders) if os.path.realpath(Path(folder, name)) not in visited]
        found += [Path(folder, name) for name in _visible(names)]
    return [path for path in found if suffixes is None or path.suffix.lower() in suffixes]


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(_HIDDEN)), key=natural_order)
