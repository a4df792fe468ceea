"""Each source, decoded and analysed once: its frames as JPEGs end to end in one file, and an index beside it."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from threading import Event
from typing import BinaryIO

import cv2
import numpy as np

from latent_augment.errors import FootageError
from latent_augment.files.atomic import atomic_write
from latent_augment.footage.reading.frames import Frame, Log, decode_pictures, decode_stack, shrink
from latent_augment.footage.reading.shots import find_cuts, is_frozen
from latent_augment.footage.reading.sources import Source
from latent_augment.footage.reading.video import GAP, decode_video
from latent_augment.footage.tracking.camera import follow_camera, to_frame_pixels
from latent_augment.footage.tracking.moving import find_moving

VERSION = 7  # raise it when decoding or analysis changes, so that old entries are replaced
ANALYSIS_SIDE = 192
BLOCK = 500  # frames analysed together, which bounds memory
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
    broken: np.ndarray  # (n, 2) text: a picture's number, or 0 for a video, and what is wrong with it
    digest: np.ndarray  # of the cached frames

    def shots(self) -> list[np.ndarray]:
        return np.split(self.rows, np.flatnonzero(self.rows["starts_shot"]))[1:]


def load_clip(source: Source, cache: Path, stop: Event, share: float = 1.0) -> Clip:
    """From the cache, decoding first if a file is new or has changed. Raises FootageError for a broken video."""
    try:
        state = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in source.files]
    except OSError as error:
        raise FootageError(f"cannot be read: {error}") from None
    place = short_hash((source.kind, source.role, str(source.files[0].parent), source.pattern))
    store = cache / place / f"{short_hash((VERSION, state, *[share] * (share < 1)))}.frames"
    index = store.with_suffix(".npz")
    if not (store.exists() and index.exists()):
        with atomic_write(index) as arrays, atomic_write(store) as frames:
            _write(source, frames, arrays, stop, share)
        for outdated in {*store.parent.glob("*.frames"), *store.parent.glob("*.npz")} - {store, index}:
            outdated.unlink(missing_ok=True)
    index.touch()  # It counts as used.
    with np.load(index) as arrays:
        return Clip(source, store, **arrays)


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]


def _write(source: Source, file: BinaryIO, index: BinaryIO, stop: Event, share: float) -> None:
    log = Log()
    if source.kind == "video":
        frames = decode_video(source.files[0], log, share)
    elif source.kind == "stack":
        frames = decode_stack(source.files[0], log)
    else:
        frames = decode_pictures(source.files, log, related=source.kind == "numbered")
    rows, moving, stored = [np.empty(0, ROW)], [np.empty((0, 5))], _store(frames, file, source.kind, stop)
    last: list[tuple] = []
    while block := list(islice(stored, BLOCK)):
        # With the last frame of the block before, a shot can go on from one block to the next.
        joined, smalls = np.array([row for row, _ in last + block], ROW), [small for _, small in last + block]
        if source.role == "data" and source.kind != "loose":
            moving += _analyse(joined, smalls, source.kind == "numbered", len(last))
        rows.append(joined[len(last) :])
        last = [(joined[-1], smalls[-1])]
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    kept = np.concatenate(rows)
    times = np.interp(np.arange(log.count), kept["number"], kept["time"]) if len(kept) else np.zeros(log.count)
    broken = np.array(list(log.problems.items()), str).reshape(-1, 2)
    np.savez(index, rows=kept, times=times, moving=np.concatenate(moving), broken=broken, digest=digest)


def _store(frames: Iterator[Frame], file: BinaryIO, kind: str, stop: Event) -> Iterator[tuple[tuple, np.ndarray]]:
    """Append each frame to the file; yield its row, as a shot of its own, and a small copy."""
    previous = None
    for frame in frames:
        if stop.is_set():
            raise CancelledError
        small = shrink(frame.pixels, ANALYSIS_SIDE)
        if kind != "loose" and previous is not None and is_frozen(previous, small, in_video=kind == "video"):
            continue
        previous = small
        encoded = cv2.imencode(".jpg", cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2BGR), JPEG)[1]
        span, size = (file.tell(), file.write(encoded.tobytes())), frame.pixels.shape[1::-1]
        yield (frame.number, frame.seconds, span, size, frame.original_size, True, np.eye(2, 3)), small


def _analyse(rows: np.ndarray, smalls: list[np.ndarray], may_be_unrelated: bool, known: int) -> list[np.ndarray]:
    """Fill in the shots and camera of all but the first `known` rows, and return their pieces of `Clip.moving`."""
    skips = np.diff(rows["time"]) >= GAP
    resized = (np.diff(rows["original_size"], axis=0) != 0).any(axis=1)
    rows["starts_shot"][1:] = find_cuts(smalls, may_be_unrelated=may_be_unrelated) | resized | skips
    moving = []
    for start, stop in pairwise([0, *np.flatnonzero(rows["starts_shot"][1:]) + 1, len(rows)]):
        shot, frames = rows[start:stop], smalls[start:stop]
        if len(shot) > 1:
            camera = follow_camera([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
            so_far = np.vstack([shot["camera"][0], [0, 0, 1]])
            shot["camera"] = to_frame_pixels(camera, frames[0].shape, shot["size"][0]) @ so_far
            for row, boxes in list(zip(shot, find_moving(frames, shot["time"], camera), strict=True))[
                known * (not start) :
            ]:
                moving.append(np.column_stack([np.full(len(boxes), row["number"]), boxes * np.tile(row["size"], 2)]))
    return moving
