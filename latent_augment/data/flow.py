"""Optical flow, the teacher. It is matched between neighbours only, and chained from there to distant frames.

A link is (S, S, 3): where each pixel goes, as an x and y shift in pixels, and from 0 to 1 whether that holds.
"""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.data.tiles import shrink

FLOW_SIZE, MATCHING_SIZE = 48, 112


def links_between(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    """There and back, for two tiles that differ little."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    matcher.setFinestScale(0)
    matcher.setPatchSize(5)  # Larger patches and more smoothing flatten a nose or a limb into its surroundings.
    matcher.setPatchStride(3)
    matcher.setVariationalRefinementAlpha(6)
    matcher.setGradientDescentIterations(12)
    matcher.setVariationalRefinementIterations(3)
    there, back = matcher.calc(first, second, None), matcher.calc(second, first, None)  # type: ignore[call-overload]
    return _link(there, back), _link(back, there)


def chain(first: NDArray, second: NDArray) -> NDArray:
    """One link and then another. It holds as well as its weakest part."""
    joined = _pull(second, first[..., :2])
    joined[..., :2] += first[..., :2]
    np.minimum(joined[..., 2], first[..., 2], out=joined[..., 2])
    return joined


def texture(tile: NDArray) -> NDArray:
    """0 to 1. Flow in flat areas is a guess."""
    slope: NDArray = np.hypot(cv2.Sobel(tile, cv2.CV_32F, 1, 0), cv2.Sobel(tile, cv2.CV_32F, 0, 1))
    slope = cv2.GaussianBlur(shrink(slope, FLOW_SIZE), (0, 0), 1)
    return slope / (slope + 25)


def _link(there: NDArray, back: NDArray) -> NDArray:
    """It holds where the flow back undoes the flow there, and fails where the point is hidden or lost."""
    miss = shrink(there + _pull(back, there), FLOW_SIZE)
    return np.dstack([shrink(there, FLOW_SIZE) * (FLOW_SIZE / MATCHING_SIZE), np.exp(-np.square(miss).sum(-1) / 2)])


def _pull(values: NDArray, flow: NDArray) -> NDArray:
    return cv2.remap(values, pixel_places(len(flow)) + flow, None, cv2.INTER_LINEAR)


@functools.cache
def pixel_places(size: int) -> NDArray:
    return np.indices((size, size), np.float32)[::-1].transpose(1, 2, 0).copy()
