"""Each source, decoded and analysed once: its frames as JPEGs end to end in one file, and an index beside it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from latent_augment.errors import FootageError
from latent_augment.files.atomic import atomic_write
from latent_augment.footage.reading.decode import Frame, Log, decode_pictures, decode_video, shrink
from latent_augment.footage.reading.shots import find_cuts, is_frozen
from latent_augment.footage.reading.sources import Source
from latent_augment.footage.tracking.camera import follow_camera, to_frame_pixels
from latent_augment.footage.tracking.moving import find_moving

VERSION = 5  # raise it when decoding or analysis changes, so that old entries are replaced
ANALYSIS_SIDE = 192
LONGEST_SHOT = 500  # frames analysed together; a longer shot is split, which bounds memory
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]

_WHERE = [("number", "i8"), ("time", "f8"), ("span", "i8", 2), ("size", "i4", 2), ("original_size", "i4", 2)]
ROW = np.dtype([*_WHERE, ("starts_shot", "?"), ("camera", "f4", (2, 3))])


@dataclass(frozen=True)
class Clip:
    """A cached source."""

    source: Source
    store: Path
    rows: np.ndarray  # a ROW for each kept frame
    times: np.ndarray  # seconds by frame number, for every frame of the source
    moving: np.ndarray  # (n, 5): a frame number, rising, and a box around something that moves in that frame
    broken: np.ndarray  # (n, 2) text: a picture's number, and why it could not be read
    digest: np.ndarray  # of the cached frames

    def shots(self) -> list[np.ndarray]:
        return np.split(self.rows, np.flatnonzero(self.rows["starts_shot"]))[1:]


def load_clip(source: Source, cache: Path) -> Clip:
    """From the cache, decoding first if a file is new or has changed. Raises FootageError for a broken video."""
    try:
        state = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in source.files]
    except OSError as error:
        raise FootageError(f"cannot be read: {error}") from None
    place = _short_hash((source.kind, source.role, str(source.files[0].parent), source.pattern))
    store = cache / place / f"{_short_hash((VERSION, state))}.frames"
    index = store.with_suffix(".npz")
    if not (store.exists() and index.exists()):
        with atomic_write(index) as arrays, atomic_write(store) as frames:
            _write(source, frames, arrays)
        for outdated in {*store.parent.glob("*.frames"), *store.parent.glob("*.npz")} - {store, index}:
            outdated.unlink(missing_ok=True)
    with np.load(index) as arrays:
        return Clip(source, store, **arrays)


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def _write(source: Source, file: BinaryIO, index: BinaryIO) -> None:
    log = Log()
    frames = decode_video(source.files[0], log) if source.kind == "video" else decode_pictures(source.files, log)
    rows, moving, stored = [np.empty(0, ROW)], [np.empty((0, 5))], _store(frames, file, log, source.kind)
    while block := list(islice(stored, LONGEST_SHOT)):
        rows.append(np.array([row for row, _ in block], ROW))
        if source.role == "data" and source.kind != "loose":
            moving += _analyse(rows[-1], [small for _, small in block], source.kind == "numbered")
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    parts = {"rows": np.concatenate(rows), "times": log.times, "moving": np.concatenate(moving), "digest": digest}
    np.savez(index, broken=np.array(list(log.broken.items()), str).reshape(-1, 2), **parts)


def _store(frames: Iterator[Frame], file: BinaryIO, log: Log, kind: str) -> Iterator[tuple[tuple, np.ndarray]]:
    """Append each frame to the file; yield its row, as a shot of its own, and a small copy."""
    previous = None
    for frame in frames:
        small = shrink(frame.pixels, ANALYSIS_SIDE)
        if kind != "loose" and previous is not None and is_frozen(previous, small, in_video=kind == "video"):
            continue
        previous = small
        encoded = cv2.imencode(".jpg", cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2BGR), JPEG)[1]
        span = file.tell(), file.write(encoded.tobytes())
        size = frame.pixels.shape[1::-1]
        yield (frame.number, log.times[frame.number], span, size, frame.original_size, True, np.eye(2, 3)), small


def _analyse(rows: np.ndarray, smalls: list[np.ndarray], may_be_unrelated: bool) -> list[np.ndarray]:
    """Fill in the rows' shots and camera, and return the pieces of `Clip.moving`."""
    resized = (np.diff(rows["original_size"], axis=0) != 0).any(axis=1)
    rows["starts_shot"][1:] = find_cuts(smalls, may_be_unrelated=may_be_unrelated) | resized
    moving = []
    for start, stop in pairwise([*np.flatnonzero(rows["starts_shot"]), len(rows)]):
        shot, frames = rows[start:stop], smalls[start:stop]
        if len(shot) > 1:
            camera = follow_camera([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
            shot["camera"] = to_frame_pixels(camera, frames[0].shape, shot["size"][0])
            for row, boxes in zip(shot, find_moving(frames, shot["time"], camera), strict=True):
                moving.append(np.column_stack([np.full(len(boxes), row["number"]), boxes * np.tile(row["size"], 2)]))
    return moving
