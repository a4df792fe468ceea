"""Upright RGB frames of a bounded size, and those that picture files hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from latent_augment.errors import FootageError
from latent_augment.files.pictures import deep_peak, has_deep_colour, read_pages, read_picture, to_rgb

LONG_SIDE = 640
PICTURE_INTERVAL = 1 / 3  # seconds, for pictures, which have no clock
PEAK_SAMPLES = 8


@dataclass(frozen=True)
class Frame:
    number: int  # its zero-based place in the video, or among the files
    seconds: float  # rising
    pixels: np.ndarray
    original_size: tuple[int, int]  # width and height, upright, before shrinking: the units of the user's boxes


@dataclass
class Log:
    """What decoding learns beside the frames."""

    count: int = 0  # of frames, those that are not kept too
    problems: dict[int, str] = field(default_factory=dict)  # by a picture's number, or 0 for a video
    bits: int = 8  # the most that any 16-bit frame has used so far

    def to_bytes(self, deep: np.ndarray) -> np.ndarray:
        """16-bit values as 8-bit ones. Cameras store 10 or 12 bits in them without saying so."""
        self.bits = max(self.bits, int(deep.max()).bit_length())
        return (deep >> (self.bits - 8)).astype(np.uint8)


def fit_size(width: float, height: float, long_side: int) -> tuple[int, int]:
    scale = min(1.0, long_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def shrink(pixels: np.ndarray, long_side: int) -> np.ndarray:
    return cv2.resize(pixels, fit_size(pixels.shape[1], pixels.shape[0], long_side), interpolation=cv2.INTER_AREA)


def decode_pictures(files: Sequence[Path], log: Log, *, related: bool) -> Iterator[Frame]:
    """Related pictures of more than 8 bits share one scale, so that their brightness does not flicker."""
    peak = None
    for number, file in enumerate(files):
        log.count += 1
        try:
            picture = read_picture(file)
            if has_deep_colour(file):  # of which Pillow reads only the top 8 bits
                deep = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
                picture = Image.fromarray((log if related else Log()).to_bytes(np.asarray(deep)))
        except FootageError as error:
            log.problems[number] = str(error)
            continue
        if related and peak is None and deep_peak(picture):
            peak = max(map(_peak_of, [file, *files[:: len(files) // PEAK_SAMPLES + 1]]))
        yield _frame(number, picture, peak)


def decode_stack(file: Path, log: Log) -> Iterator[Frame]:
    """The pages of a TIFF, or the frames of an animated PNG or WebP."""
    peak = max(map(deep_peak, read_pages(file, PEAK_SAMPLES)))
    for number, page in enumerate(read_pages(file)):
        log.count += 1
        yield _frame(number, page, peak)


def _peak_of(file: Path) -> float:
    try:
        return deep_peak(read_picture(file))
    except FootageError:  # named when its turn comes
        return 0.0


def _frame(number: int, picture: Image.Image, peak: float | None) -> Frame:
    return Frame(number, number * PICTURE_INTERVAL, shrink(to_rgb(picture, peak), LONG_SIDE), picture.size)
