"""Depth maps of stills. Flow flattens what sticks out, such as a nose, so these teach a rigid turn better."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.tiles import cut
from latent_augment.errors import FootageError
from latent_augment.files.folders import find_files
from latent_augment.footage.track import Track

MOST_RELIEF = 1.0  # the standard deviation of a depth, in sides of the object's window


def match_depths(folder: Path, stills: Sequence[Track]) -> dict[str, Path]:
    """Each still's file, by the still's name. The file's path in the folder is the end of that name, as .npy."""
    names, matched = defaultdict[tuple[str, ...], set[str]](set), dict[str, Path]()
    for still in stills:
        parts = PurePosixPath(still.name).with_suffix("").parts
        for start in range(len(parts)):
            names[parts[start:]].add(still.name)
    for file in find_files(folder, {".npy"}):
        if len(own := sorted(names[file.relative_to(folder).with_suffix("").parts])) > 1:
            raise FootageError(f"{file} could be the depth of {own[0]} or of {own[1]}. Lay --depths out like --stills.")
        matched |= dict.fromkeys(own, file)
    if not matched:
        raise FootageError(f"{folder} has no depth map of a still with an object. That of a/b.jpg is a/b.npy.")
    return matched


def depth_tile(file: Path, frame: NDArray, place: NDArray, size: int) -> NDArray:
    """(size, size): how near each place of a tile is, in tile sides and around 0, or NaN where that is unknown."""
    try:
        distances = np.load(file).astype(np.float32)
    except (OSError, EOFError, ValueError) as error:
        raise FootageError(f"The depth map {file} is unreadable: {error}") from None
    height, width = frame.shape[:2]
    if distances.ndim != 2 or abs(len(distances) * width - distances.shape[1] * height) > 2 * max(height, width):
        raise FootageError(f"The depth map {file} has shape {distances.shape}, unlike its still's {(height, width)}.")
    known = np.isfinite(distances)
    planes = cv2.resize(np.dstack([np.where(known, distances, 0), known.astype(np.float32)]), (width, height))
    sums, shares = cut(planes, place, size, cv2.BORDER_CONSTANT).transpose(2, 0, 1)
    nearness = -sums / np.where(shares > 0.5, shares, np.nan) * (width / (2 * place[0, 0]))
    if np.isnan(nearness).all():
        return nearness
    if np.nanstd(nearness) > MOST_RELIEF:
        raise FootageError(f"The depth map {file} is too deep. Give widths of the picture, and NaN off the object.")
    return nearness - np.nanmean(nearness)
