"""Pairs of frames, with the optical flow between them as a teacher, and stills in the same form."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.config import ModelConfig
from latent_augment.data.records import Records
from latent_augment.data.tiles import cut, pair_placements, placement, shrink
from latent_augment.footage.track import Track

TILE_SIZE, FLOW_SIZE, MATCHING_SIZE = 96, 48, 112
GAPS = {0.35: 1.0, 0.7: 0.5, 1.0: 0.2}  # seconds between the frames of a pair, and how often each is taken
MIN_AGREEMENT = 0.45  # between the flows there and back; below it, a pair is too far apart to teach
# In a whole picture, outlines that stay put agree however far the object has turned. So there a distant pair's flow
# must also explain most of the change, and neighbours, which have no closer pair to replace them, need less.
MAX_UNEXPLAINED, MIN_AGREEMENT_OF_NEIGHBOURS = 0.4, 0.25
PAIRS_PER_JOB = 64

STILL = np.dtype([("tiles", np.uint8, (TILE_SIZE, TILE_SIZE))])
_FLOWS = ("flows", np.float16, (2, 2, FLOW_SIZE, FLOW_SIZE))  # from each tile to the other, in tile sides
PAIR = [("tiles", np.uint8, (2, TILE_SIZE, TILE_SIZE)), _FLOWS, ("trust", np.uint8, (2, FLOW_SIZE, FLOW_SIZE))]

Pairs = tuple[Track, NDArray[np.int64]]  # a track and (N, 2) frame numbers in it


def choose_pairs(tracks: Sequence[Track], limit: int) -> list[Pairs]:
    """At most `limit` pairs by timestamp, thinned most in the longest tracks."""
    rows, odds = [], []
    for number, track in enumerate(tracks):
        times, frames = np.asarray(track.times), np.arange(len(track))
        candidates: dict[tuple[int, int], float] = {}
        for gap, often in GAPS.items():
            partners = np.maximum(np.interp(times + gap, times, frames).round().astype(int), frames + 1)
            for pair in zip(frames[:-1], partners[:-1], strict=True):
                candidates.setdefault(pair, often)
        rows += [(number, *pair) for pair in candidates]
        odds += [often / len(track) ** 0.5 for often in candidates.values()]
    race = np.random.default_rng(0).exponential(size=len(rows)) / odds
    chosen = np.unique(np.array(rows, np.int64).reshape(-1, 3)[np.argsort(race)[:limit]], axis=0)
    by_track = np.split(chosen, np.flatnonzero(np.diff(chosen[:, 0])) + 1)
    jobs = [part[start : start + PAIRS_PER_JOB] for part in by_track for start in range(0, len(part), PAIRS_PER_JOB)]
    return [(tracks[job[0, 0]], job[:, 1:]) for job in jobs]


def build_stills(path: Path, stills: Sequence[Track], config: ModelConfig, progress: bool) -> Records:
    def record(still: Track) -> list[tuple[str, tuple]]:
        return [(still.name, (cut(still.grey(0), placement(still.boxes[0], config.context), TILE_SIZE),))]

    return Records.build(path, STILL, stills, record, progress)


def build_colour_views(path: Path, jobs: Sequence[Pairs], frames: int, config: ModelConfig, progress: bool) -> Records:
    """For the paper's recipe, which needs colour and no flow: pairs, or stills if `frames` is 1."""

    def records(job: Pairs) -> Iterator[tuple[str, tuple]]:
        track, pairs = job
        for pair in pairs.tolist():
            places = pair_placements(track, pair, config)
            yield track.group, ([cut(track.frame(pair[n]), places[n], config.view_size) for n in range(frames)],)

    dtype = [("views", np.uint8, (frames, config.view_size, config.view_size, 3))]
    return Records.build(path, dtype, jobs, records, progress)


def build_pairs(path: Path, pairs: Sequence[Pairs], config: ModelConfig, progress: bool) -> Records:
    return Records.build(path, PAIR, pairs, functools.partial(_pair_records, config=config), progress)


def _pair_records(job: Pairs, config: ModelConfig) -> Iterator[tuple[str, tuple]]:
    track, pairs = job
    frame = functools.lru_cache(16)(track.grey)
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    matcher.setFinestScale(0)
    matcher.setPatchStride(4)
    matcher.setGradientDescentIterations(12)
    matcher.setVariationalRefinementIterations(3)
    for pair in pairs.tolist():
        places = pair_placements(track, pair, config)
        tiles = [cut(frame(index), place, MATCHING_SIZE) for index, place in zip(pair, places, strict=True)]
        stretched = [cv2.normalize(tile, None, 0, 255, cv2.NORM_MINMAX) for tile in tiles]
        flows = [matcher.calc(a, b, None) for a, b in (stretched, stretched[::-1])]  # type: ignore[call-overload]
        seen = [cut(np.ones_like(frame(pair[n])), places[n], FLOW_SIZE, cv2.BORDER_CONSTANT) for n in (0, 1)]
        evidence = np.stack([_texture(tile) for tile in stretched]) * _on_object(config.has_locator) * seen
        trust = evidence * np.stack([_agreement(*flows), _agreement(*flows[::-1])])
        agreement = trust.sum() / max(evidence.sum(), 1e-9)
        if config.has_locator:
            teaches = agreement > MIN_AGREEMENT
        elif pair[1] - pair[0] == 1:
            teaches = agreement > MIN_AGREEMENT_OF_NEIGHBOURS
        else:
            left, change = (cv2.norm(tiles[0], t, cv2.NORM_L2) for t in (_pull(tiles[1], flows[0]), tiles[1]))
            teaches = agreement > MIN_AGREEMENT and left < MAX_UNEXPLAINED * change
        if teaches:
            small = [shrink(flow, FLOW_SIZE).transpose(2, 0, 1) / MATCHING_SIZE for flow in flows]
            yield track.group, ([shrink(tile, TILE_SIZE) for tile in tiles], small, 255 * trust)


def _pull(values: NDArray, flow: NDArray) -> NDArray:
    pixels = np.indices(flow.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    return cv2.remap(values, pixels + flow, None, cv2.INTER_LINEAR)


def _agreement(there: NDArray, back: NDArray) -> NDArray:
    """1 where the flow back undoes the flow there, falling to 0 where the point is hidden or lost."""
    miss = shrink(there + _pull(back, there), FLOW_SIZE)
    return np.exp(-np.square(miss).sum(-1) / 2)


def _texture(tile: NDArray) -> NDArray:
    """0 to 1. Flow in flat areas is a guess."""
    slope = np.hypot(cv2.Sobel(tile, cv2.CV_32F, 1, 0), cv2.Sobel(tile, cv2.CV_32F, 0, 1))
    slope = cv2.GaussianBlur(shrink(slope, FLOW_SIZE), (0, 0), 1)
    return slope / (slope + 25)


@functools.cache
def _on_object(has_locator: bool) -> NDArray:
    """A located object fills the middle half of its tile; the rim is mostly scenery, which moves otherwise."""
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, FLOW_SIZE)] * 2))
    return np.exp(-((radius / 0.68) ** 4)) if has_locator else np.ones_like(radius)
