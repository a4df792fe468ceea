"""Square cuts around the object in a frame."""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from latent_augment.config import ModelConfig
from latent_augment.footage.track import Track
from latent_augment.geometry.windows import windows_around


def placement(box: NDArray, context: float) -> NDArray:
    """The 3 x 3 map from a tile (-1 to 1) to the frame (pixel edges), for the window around an xyxy box."""
    left, top, side = windows_around(torch.tensor(box), context).tolist()
    return np.array([[side / 2, 0, left + side / 2], [0, side / 2, top + side / 2], [0, 0, 1]])


def rotation(angle: float) -> NDArray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def run_placements(run: Track, config: ModelConfig) -> list[NDArray]:
    """Placements in frames in a row that cancel the camera's motion. With a locator, they follow the object too."""
    cameras = [np.vstack([camera, [0, 0, 1]]) for camera in run.camera]
    start = np.linalg.inv(cameras[0]) @ placement(run.boxes[0], config.context)
    places = [camera @ start for camera in cameras]
    for place, box, heading in zip(places, run.boxes, run.headings, strict=True) if config.has_locator else ():
        angle = heading if config.any_heading and np.isfinite(heading) else np.arctan2(place[1, 0], place[0, 0])
        place[...] = placement(box, config.context)
        place[:2, :2] = place[0, 0] * rotation(angle)
    return places


def outline_tile(track: Track, index: int, place: NDArray, size: int) -> NDArray:
    """From 0 to 1, whether each pixel of a tile is on the object or just beside it. All are, if that is unknown."""
    if (outline := track.outlines[index]) is None:
        return np.ones((size, size), np.float32)
    # The nearest outline is carried from its own box to this frame's.
    place = placement(outline.box, 2) @ np.linalg.inv(placement(track.boxes[index], 2)) @ place
    return cv2.blur(cv2.dilate(cut(outline.mask, place, size), np.ones((5, 5), np.uint8)), (3, 3)) / np.float32(255)


def cut(frame: NDArray, place: NDArray, size: int, border: int = cv2.BORDER_REPLICATE) -> NDArray:
    """The (size, size) tile at a placement, averaged where it shrinks."""
    fine = size * int(np.clip(round(2 * np.hypot(*place[:2, 0]) / size + 0.2), 1, 4))
    to_tile = np.array([[2 / fine, 0, 1 / fine - 1], [0, 2 / fine, 1 / fine - 1], [0, 0, 1]])
    matrix = (place @ to_tile)[:2] - [0, 0, 0.5]
    tile = cv2.warpAffine(frame, matrix, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
    return shrink(tile, size)


def shrink(tile: NDArray, size: int) -> NDArray:
    return cv2.resize(tile, (size, size), interpolation=cv2.INTER_AREA)
