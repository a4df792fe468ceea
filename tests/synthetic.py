"""Clips of a textured ball that turns or deforms, filling the frame or small in a scene."""

from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image


def texture(seed, height, width, grain=8):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (height // grain + 2, width // grain + 2, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def clip(seed=0, frames=16, *, size=96, scene=False, motion="turn", step=5.0, shake=0.0):
    """RGB frames and the ball's (frames, 4) xyxy boxes. `step` is degrees a frame, `shake` the camera's in pixels."""
    rng = np.random.default_rng(seed)
    height, width, radius = (size * 3 // 2, size * 2, size / 4) if scene else (size, size, size * 0.47)
    centre = np.array([width, height]) / 2 + scene * rng.uniform(-0.2, 0.2, 2) * size
    skin, backdrop = texture(seed, 128, 256), texture(seed + 1000, height + 64, width + 64) // 2 * scene + 20
    rows, columns = np.indices((height, width)) + 0.5
    pictures, boxes = [], []
    for n in range(frames):
        angle = np.radians(step * n) * (-1) ** seed
        dx, dy = np.round(rng.uniform(-shake, shake, 2)).astype(int)
        stretch = 1 + 0.2 * np.sin(3 * angle) * (motion == "deform")
        x, y = (columns + dx - centre[0]) / radius * stretch, (rows + dy - centre[1]) / radius / stretch
        longitude = np.arctan2(x, np.sqrt(np.maximum(1 - x**2 - y**2, 0))) + angle * (motion == "turn")
        places = np.float32(128 + longitude * 128 / np.pi), np.float32(64 + 40 * y)
        ball = cv2.remap(skin, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        behind = backdrop[32 + dy : 32 + dy + height, 32 + dx : 32 + dx + width]
        pictures.append(np.where((x**2 + y**2 < 1)[..., None], ball, behind))
        boxes.append([*(centre - (dx, dy) - radius), *(centre - (dx, dy) + radius)])
    return pictures, np.array(boxes)


def write_frames(folder, frames, name="frame{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for n, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / name.format(n))


def write_video(
    path,
    frames,
    *,
    rate=8,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    full_range=False,
    rotation=0,
    mirrored=False,
    options=(),
):
    path.parent.mkdir(parents=True, exist_ok=True)
    colour_range = 2 if full_range else 1
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options={"crf": "12"} | dict(options))
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.color_range, stream.cctx.time_base = pixels, colour_range, Fraction(1, 1000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for n, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=pixels, dst_color_range=colour_range)
            frame.pts, frame.time_base = round(1000 * (n / rate if times is None else times[n])), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_footage(folder, clips=6, frames=16, **options):
    """A folder of frames for each of `clips` balls. Options go to `clip`."""
    for seed in range(clips):
        write_frames(folder / f"ball{seed}", clip(seed, frames, **options)[0])
    return folder
