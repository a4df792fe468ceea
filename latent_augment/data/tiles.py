"""Square cuts around the object in a frame."""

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


def pair_placements(track: Track, pair: list[int], config: ModelConfig) -> tuple[NDArray, NDArray]:
    """Placements in two frames, with the camera's motion cancelled. With a locator, each is centred on its own box."""
    before, after = (np.vstack([track.camera[index], [0, 0, 1]]) for index in pair)
    start = placement(track.boxes[pair[0]], config.context)
    end = after @ np.linalg.inv(before) @ start
    if config.has_locator:
        end[:2, 2] = placement(track.boxes[pair[1]], config.context)[:2, 2]
    return start, end


def cut(frame: NDArray, place: NDArray, size: int, border: int = cv2.BORDER_REPLICATE) -> NDArray:
    """The (size, size) tile at a placement, averaged where it shrinks."""
    fine = size * int(np.clip(round(2 * np.hypot(*place[:2, 0]) / size + 0.2), 1, 4))
    to_tile = np.array([[2 / fine, 0, 1 / fine - 1], [0, 2 / fine, 1 / fine - 1], [0, 0, 1]])
    matrix = (place @ to_tile)[:2] - [0, 0, 0.5]
    tile = cv2.warpAffine(frame, matrix, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)
    return shrink(tile, size)


def shrink(tile: NDArray, size: int) -> NDArray:
    return cv2.resize(tile, (size, size), interpolation=cv2.INTER_AREA)
