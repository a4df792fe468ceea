"""Upright RGB frames of a bounded size, from a video or from picture files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import av
import cv2
import numpy as np

from latent_augment.errors import FootageError
from latent_augment.files.pictures import read_picture, to_rgb

LONG_SIDE = 640
PICTURES_PER_SECOND = 3
SHORTEST_INTERVAL = 0.115  # seconds between kept video frames: about 8 a second from 24, 25, 30 or 60


@dataclass(frozen=True)
class Frame:
    number: int  # its zero-based place in the video, or among the files
    pixels: np.ndarray
    original_size: tuple[int, int]  # width and height, upright, before shrinking: the units of the user's boxes


@dataclass
class Log:
    """What decoding learns beside the frames."""

    times: list[float] = field(default_factory=list)  # seconds, by frame number, for dropped frames too
    broken: dict[int, str] = field(default_factory=dict)  # why a picture could not be read, by its number


def fit_size(width: float, height: float, long_side: int) -> tuple[int, int]:
    scale = min(1.0, long_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(pixels: np.ndarray, long_side: int) -> np.ndarray:
    return cv2.resize(pixels, fit_size(pixels.shape[1], pixels.shape[0], long_side), interpolation=cv2.INTER_AREA)


def decode_pictures(files: Sequence[Path], log: Log) -> Iterator[Frame]:
    for number, file in enumerate(files):
        log.times.append(number / PICTURES_PER_SECOND)
        try:
            picture = read_picture(file)
        except FootageError as error:
            log.broken[number] = str(error)
        else:
            yield Frame(number, shrink(to_rgb(picture), LONG_SIDE), picture.size)


def decode_video(file: Path, log: Log) -> Iterator[Frame]:
    """Frames thinned by their timestamps. Raises FootageError for a broken file."""
    try:
        with av.open(file) as container:
            if not container.streams.video:
                raise FootageError("it has no video stream")
            stream = container.streams.video[0]
            stream.cctx.thread_type = "AUTO"
            due = -np.inf
            for number, frame in enumerate(container.decode(stream)):
                time = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                log.times.append(time)
                if time >= due:
                    due = time + SHORTEST_INTERVAL
                    yield _upright(number, frame, float(stream.sample_aspect_ratio or 1))
    except av.FFmpegError as error:
        raise FootageError(f"cannot be decoded: {error.strerror}") from None


def _upright(number: int, frame: av.VideoFrame, pixel_aspect: float) -> Frame:
    width, height = fit_size(frame.width * pixel_aspect, frame.height, LONG_SIDE)
    pixels = frame.to_ndarray(
        width=width, height=height, format="rgb24", interpolation="AREA", src_color_range=frame.color_range
    )
    quarter_turns = round(frame.rotation / 90)  # anticlockwise, as in np.rot90
    size = (frame.height, frame.width) if quarter_turns % 2 else (frame.width, frame.height)
    return Frame(number, np.ascontiguousarray(np.rot90(pixels, quarter_turns)), size)
