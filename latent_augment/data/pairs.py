"""Pairs of frames, chosen by how far the object moves between them, and stills in the same form."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from latent_augment.config import ModelConfig
from latent_augment.data.depths import depth_tile
from latent_augment.data.flow import FLOW_SIZE, MATCHING_SIZE, chain, links_between, pixel_places, texture
from latent_augment.data.records import Records
from latent_augment.data.tiles import cut, outline_tile, placement, run_placements, shrink
from latent_augment.footage.track import Track

TILE_SIZE, DEPTH_SIZE = 96, 64
LONGEST_CHAIN, PAIRS_PER_FRAME = 20, 2
STARTS, STARTS_OF_A_SAMPLE = 64, 8  # frames in a row that start pairs: few, if there is more footage than can be used
LEAST_MOTION, MOST_MOTION = 0.002, 0.12  # RMS, in object sizes
# The share of the object for which a link must hold. Neighbours have no closer pair to replace them, and need less.
LEAST_HELD, LEAST_HELD_BY_NEIGHBOURS = 0.45, 0.25
TOO_FAST, TOO_STILL = "too fast for optical flow", "nothing moves"

STILL = np.dtype([("tiles", np.uint8, (TILE_SIZE, TILE_SIZE)), ("depth", np.float16, (DEPTH_SIZE, DEPTH_SIZE))])
_MAPS = [(name, np.uint8, (2, FLOW_SIZE, FLOW_SIZE)) for name in ("trust", "outline")]
_FLOWS = ("flows", np.float16, (2, 2, FLOW_SIZE, FLOW_SIZE))  # from each tile to the other, in tile sides
PAIR = [("tiles", np.uint8, (2, TILE_SIZE, TILE_SIZE)), _FLOWS, *_MAPS]


Run = tuple[Track, int]  # a stretch of a track, and how many of its first frames start pairs


class _Match(NamedTuple):
    first: int
    second: int
    there: NDArray
    back: NDArray
    motion: float


class _View(NamedTuple):
    tile: NDArray
    stretched: NDArray  # in contrast, for the matching
    outline: NDArray
    evidence: NDArray  # where it can show the object's motion


def choose_runs(tracks: Sequence[Track], limit: int) -> list[Run]:
    """Runs that give about `limit` pairs at most, thinned most in the longest tracks."""
    starts = STARTS if PAIRS_PER_FRAME * sum(map(len, tracks)) <= limit else STARTS_OF_A_SAMPLE
    places = [(track, first) for track in tracks for first in range(0, len(track) - 1, starts)]
    order = np.argsort(np.random.default_rng(0).exponential(size=len(places)) * np.sqrt([len(t) for t, _ in places]))
    counts = np.array([min(starts, len(track) - 1 - first) for track, first in places], int)
    chosen = np.sort(order[PAIRS_PER_FRAME * (np.cumsum(counts[order]) - counts[order]) < limit])
    return [(places[n][0][places[n][1] : places[n][1] + starts + LONGEST_CHAIN], counts[n]) for n in chosen]


def build_pairs(path: Path, runs: Sequence[Run], config: ModelConfig, progress: bool) -> Records:
    def records(run: Run) -> Iterator[tuple[str, tuple | None]]:
        matcher = _Matcher(run[0], config)
        for match in matcher.matches(run[1]):
            if isinstance(match, str):
                yield match, None
                continue
            ends = (matcher.view(match.first), match.there), (matcher.view(match.second), match.back)
            tiles, outlines = (
                [shrink(view.tile, TILE_SIZE) for view, _ in ends],
                [255 * view.outline for view, _ in ends],
            )
            flows = [link[..., :2].transpose(2, 0, 1) / FLOW_SIZE for _, link in ends]
            yield run[0].group, (tiles, flows, [255 * view.evidence * link[..., 2] for view, link in ends], outlines)

    return Records.build(path, PAIR, runs, records, progress)


def build_stills(
    path: Path, stills: Sequence[Track], depths: dict[str, Path], config: ModelConfig, progress: bool
) -> Records:
    def record(still: Track) -> list[tuple[str, tuple]]:
        grey, place = still.grey(0), placement(still.boxes[0], config.context)
        depth = depth_tile(depths[still.name], grey, place, DEPTH_SIZE) if still.name in depths else np.nan
        return [(still.name, (cut(grey, place, TILE_SIZE), depth))]

    return Records.build(path, STILL, stills, record, progress)


def build_colour_views(path: Path, runs: Sequence[Run], frames: int, config: ModelConfig, progress: bool) -> Records:
    """For the paper's recipe, which needs colour and no flow: pairs, or stills if `frames` is 1."""

    def records(run: Run) -> Iterator[tuple[str, tuple | None]]:
        track, matcher = run[0], _Matcher(run[0], config)
        for match in matcher.matches(run[1]) if frames == 2 else [(0,)]:
            if isinstance(match, str):
                yield match, None
            else:
                yield track.group, ([cut(track.frame(n), matcher.places[n], config.view_size) for n in match[:2]],)

    dtype = [("views", np.uint8, (frames, config.view_size, config.view_size, 3))]
    return Records.build(path, dtype, runs, records, progress)


class _Matcher:
    """Finds partners for a track's frames. It cuts and matches only as many as the chains reach."""

    def __init__(self, track: Track, config: ModelConfig) -> None:
        self.track, self.config, self.places = track, config, run_placements(track, config)
        self._views: list[_View] = []
        self._links: list[tuple[NDArray, NDArray]] = []

    def view(self, n: int) -> _View:
        for index in range(len(self._views), n + 1):
            frame, place = self.track.grey(index), self.places[index]
            tile, outline = cut(frame, place, MATCHING_SIZE), outline_tile(self.track, index, place, FLOW_SIZE)
            first = self._views[0].tile if self._views else tile
            stretched = cv2.convertScaleAbs(cv2.subtract(tile, int(first.min())), alpha=255 / max(np.ptp(first), 1))  # type: ignore[call-overload]
            evidence = texture(stretched) * cut(np.ones_like(frame), place, FLOW_SIZE, cv2.BORDER_CONSTANT)
            evidence = evidence * outline * _in_box(self.track.boxes[index], place, self.config)
            self._views.append(_View(tile, stretched, outline, evidence))
        return self._views[n]

    def matches(self, starts: int) -> Iterator[_Match | str]:
        """For each start, partners at random shares of the furthest motion that it reaches, or why it has none."""
        rng = np.random.default_rng(int(self.view(0).tile.sum()))
        for first in range(starts):
            reached = list(self._reach(first))
            if not reached or (furthest := max(match.motion for match in reached)) < LEAST_MOTION:
                yield from [TOO_STILL if reached else TOO_FAST] * PAIRS_PER_FRAME
                continue
            shares = (np.arange(PAIRS_PER_FRAME) + rng.random(PAIRS_PER_FRAME)) / PAIRS_PER_FRAME
            chosen = {next(n for n, m in enumerate(reached) if m.motion >= share * furthest) for share in shares}
            yield from (reached[n] for n in sorted(chosen))

    def _link(self, n: int) -> tuple[NDArray, NDArray]:
        for index in range(len(self._links), n + 1):
            self._links.append(links_between(self.view(index).stretched, self.view(index + 1).stretched))
        return self._links[n]

    def _reach(self, first: int) -> Iterator[_Match]:
        """Matches with ever later frames, for as long as the chain holds and the motion is not too large."""
        (there, back), least, evidence = self._link(first), LEAST_HELD_BY_NEIGHBOURS, self.view(first).evidence
        for second in range(first + 1, min(first + LONGEST_CHAIN + 1, len(self.track))):
            if second > first + 1:
                onwards, backwards = self._link(second - 1)
                there, back, least = chain(there, onwards), chain(backwards, back), LEAST_HELD
            if (trust := evidence * there[..., 2]).sum() <= least * evidence.sum():
                return
            yield (match := _Match(first, second, there, back, _motion(there, trust, self.config)))
            if match.motion > MOST_MOTION:
                return


def _motion(link: NDArray, trust: NDArray, config: ModelConfig) -> float:
    """The RMS shift in object sizes, less the part that only says where the object is."""
    weight, shifts = trust.ravel() / trust.sum(), link[..., :2].reshape(-1, 2)
    square = weight @ np.square(shifts) - config.has_locator * np.square(weight @ shifts)
    return float(np.sqrt(max(square.sum(), 0)) * config.context / FLOW_SIZE)


def _in_box(box: NDArray, place: NDArray, config: ModelConfig) -> NDArray | float:
    """Falls from 1 to 0 around a located object's box. What lies beyond moves otherwise."""
    places = (pixel_places(FLOW_SIZE) * (2 / (FLOW_SIZE - 1)) - 1) * 2 * np.hypot(*place[:2, 0]) / (box[2:] - box[:2])
    return np.exp(-((np.linalg.norm(places, axis=2) / 1.36) ** 4)).astype(np.float32) if config.has_locator else 1.0
