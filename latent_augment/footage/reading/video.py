"""A video's frames as a player shows them, thinned by how far things move."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from latent_augment.errors import FootageError
from latent_augment.footage.reading.frames import LONG_SIDE, Frame, Log, fit_size

LONGEST_INTERVAL = 0.115  # seconds after which a frame is kept anyway: about 8 a second from 24, 25, 30 or 60
SHORTEST_INTERVAL = 1 / 30  # Kept frames count as at least this far apart, so fast footage is seen in slow motion.
# A frame is kept early once so many pixels of a small copy differ, by so much, from all their neighbours in the last.
GLIMPSE_SIDE, MOVED_PIXELS, NOISE = 160, 12, 10
STRETCH_FRAMES, GAP = 240, 60.0  # the fewest that are read in a row; the seconds that stand for those left out
HDR_CURVES = (16, 18)  # PQ and HLG, by ITU-T H.273's numbers


def duration(file: Path) -> float:
    """In seconds, or 0 if the file does not say."""
    try:
        with av.open(file) as container:
            return (container.duration or 0) / av.time_base
    except av.FFmpegError:  # named when it is decoded
        return 0.0


def decode_video(file: Path, log: Log, share: float = 1.0) -> Iterator[Frame]:
    """About `share` of it, in even stretches. Raises FootageError for a file of which nothing can be decoded."""
    try:
        with av.open(file) as container:
            if not container.streams.video:
                raise FootageError("it has no video stream")
            yield from _thinned(container, container.streams.video[0], log, share)
    except av.FFmpegError as error:
        if not log.count:
            raise FootageError(f"cannot be decoded: {error.strerror}") from None
        log.problems[0] = f"only its first {log.count} frames can be decoded: {error.strerror}"
    if not log.count:
        raise FootageError(log.problems.get(0, "it holds no frames"))


def _thinned(container: Any, stream: Any, log: Log, share: float) -> Iterator[Frame]:
    nominal, aspect = 1 / float(stream.guessed_rate or 25), float(stream.sample_aspect_ratio or 1)
    has_clock = container.format.name != "avi"  # whose times follow the order of decoding
    seconds, waited, stamp, bounds = 0.0, 0.0, None, None
    for frame in _decoded(container, stream, log, share):
        if frame is None:
            waited, stamp, log.count = GAP, None, log.count + 1
            continue
        passed = frame.time - stamp if has_clock and None not in (frame.time, stamp) else nominal
        waited, stamp, log.count = waited + (passed if passed > 0 else nominal), frame.time, log.count + 1
        width, height = fit_size(frame.width, frame.height, GLIMPSE_SIDE)
        shown = frame
        if frame.format.name.startswith("gray16"):
            shown = av.VideoFrame.from_ndarray(log.to_bytes(frame.to_ndarray(format="gray16le")), "gray")
        glimpse = shown.to_ndarray(width=width, height=height, format="gray", interpolation="AREA")
        if bounds is None or waited >= LONGEST_INTERVAL or _has_moved(glimpse, *bounds):
            seconds, waited = seconds + max(waited, SHORTEST_INTERVAL) * (bounds is not None), 0.0
            bounds = cv2.erode(glimpse, None), cv2.dilate(glimpse, None)  # type: ignore[call-overload]
            yield Frame(log.count - 1, seconds, *_upright(frame, shown, aspect))


def _decoded(container: Any, stream: Any, log: Log, share: float) -> Iterator[Any]:
    """Packet by packet, so that a corrupt one costs only its own frame. One that is left out gives None."""
    corrupt = read = in_a_row = 0
    for seen, packet in enumerate(container.demux(stream)):
        may_switch = packet.is_keyframe and not 0 < in_a_row < STRETCH_FRAMES
        if seen and (read > share * seen if may_switch else not in_a_row):
            if in_a_row:
                yield from stream.decode(None)
                stream.codec_context.flush_buffers()
            in_a_row = 0
            yield from [None] * bool(packet.size)
            continue
        read, in_a_row = read + 1, in_a_row + 1
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            corrupt += 1
            log.problems[0] = f"{corrupt} of its frames cannot be decoded"
            continue
        if frames and frames[0].color_trc in HDR_CURVES:
            log.problems.setdefault(0, "it is HDR and is used without tone mapping, so it looks pale; export it as SDR")
        yield from frames


def _has_moved(glimpse: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    if glimpse.shape != low.shape:
        return True
    beyond = cv2.max(cv2.subtract(glimpse, high), cv2.subtract(low, glimpse))
    return bool(np.count_nonzero(beyond > NOISE) >= MOVED_PIXELS)


def _upright(frame: Any, shown: Any, pixel_aspect: float) -> tuple[np.ndarray, tuple[int, int]]:
    """`shown` has the pixels, and `frame` says how they lie."""
    size, (width, height) = (frame.width, frame.height), fit_size(frame.width * pixel_aspect, frame.height, LONG_SIDE)
    rgb: Any = {"format": "rgb24", "interpolation": "AREA", "src_color_range": shown.color_range}
    if frame.interlaced_frame:  # One field is one moment.
        pixels = cv2.resize(shown.to_ndarray(**rgb)[::2], (width, height), interpolation=cv2.INTER_AREA)
    else:
        pixels = shown.to_ndarray(width=width, height=height, **rgb)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:  # It shows (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, size, a, d = pixels.swapaxes(0, 1), size[::-1], c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels), size
