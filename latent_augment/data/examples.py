"""The records that one rank trains on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from latent_augment.config import ModelConfig
from latent_augment.data.depths import match_depths
from latent_augment.data.locator_views import build_scenes
from latent_augment.data.outline_views import build_cutouts, outlined_frames
from latent_augment.data.pairs import build_colour_views, build_pairs, build_stills, choose_runs
from latent_augment.data.records import Records
from latent_augment.data.scenery import build_scenery
from latent_augment.errors import FootageError
from latent_augment.footage.reading.cache import short_hash
from latent_augment.footage.track import Footage, Track

MIN_PAIRS = 16  # for each rank
HELD_OUT_SHARE, FEWEST_GROUPS = 0.1, 5
MANY_INDIVIDUALS = 500
RECORDS_VERSION = 9  # raise it when the records' content changes, so that cached ones are made again


@dataclass(frozen=True)
class Examples:
    """Each is `Records`. Those that no stage of the run needs are None."""

    pairs: Any = None
    stills: Any = None
    with_object: Any = None  # this and the next teach the locator
    without_object: Any = None
    cutouts: Any = None  # these teach the outline
    held_out: Any = None  # with the object, to choose the locator's threshold on
    few_individuals: bool = False  # in varied scenery: too few to show all the coats of their class
    has_depths: bool = False  # whether some stills have a depth map


def split(footage: Footage) -> tuple[list[Track], list[Track]]:
    """The tracks to learn from, and those to score on: whole folders or clips, or of a few, the end of each."""
    groups = sorted({track.group for track in footage.tracks})
    if len(groups) >= FEWEST_GROUPS:
        count = max(1, round(HELD_OUT_SHARE * len(groups)))
        held_out = set(np.random.default_rng(0).permutation(groups)[:count].tolist())
        kept = [track for track in footage.tracks if track.group not in held_out]
        return kept, [track for track in footage.tracks if track.group in held_out]
    seen, unseen = [], []
    for group in groups:
        own = [track for track in footage.tracks if track.group == group]
        left = round((1 - HELD_OUT_SHARE) * sum(map(len, own)))
        for track in own:
            seen.append(track[: max(left, 0)])
            unseen.append(track[max(left, 0) :])
            left -= len(track)
    return [track for track in seen if len(track) > 1], [track for track in unseen if len(track) > 1]


def split_stills(footage: Footage) -> tuple[list[Track], list[Track]]:
    """The same for stills: those of the held-out groups are held out, and some of the others."""
    tracks, unseen = split(footage)
    groups, every = {track.group for track in unseen} - {track.group for track in tracks}, round(1 / HELD_OUT_SHARE)
    parts: tuple[list[Track], list[Track]] = [], []
    for n, still in enumerate(footage.stills):
        # Where objects lie at any angle, tracks have squares as long as the object.
        framed = replace(still, boxes=_squared(still.boxes)) if footage.any_heading else still
        parts[still.group in groups or n % every == every // 2].append(framed)
    return parts


def records_folder(footage: Footage, config: ModelConfig) -> Path:
    settings = f"{config.recipe}-{config.has_locator}-{config.any_heading}-{config.context}-{config.view_size}"
    return footage.cache / f"records-{RECORDS_VERSION}-{footage.fingerprint}-{settings}"


def prepare_examples(
    footage: Footage, config: ModelConfig, stages: Collection[str], limit: int, show: bool, depths: Path | None = None
) -> Examples:
    """Records of at most `limit` pairs and as many stills, without those that are held out."""
    (tracks, unseen), (stills, unseen_stills) = split(footage), split_stills(footage)
    outlined = outlined_frames(tracks + stills)
    outlines = short_hash([track.outlines[n].packed["counts"] for track, n in outlined])
    folder, made = records_folder(footage, config) / f"{limit}-{outlines}", dict[str, Any]()
    stills = stills[:: len(stills) // limit + 1]
    if not {"encoder", "operator", "generator"}.isdisjoint(stages):
        chosen, singles = choose_runs(tracks, limit), [(still, 0) for still in stills]
        if config.recipe == "paper":
            made["pairs"] = build_colour_views(folder / "pairs.bin", chosen, 2, config, show)
            made["stills"] = build_colour_views(folder / "stills.bin", singles, 1, config, show)
        else:
            maps = match_depths(depths, footage.stills) if depths else {}
            version = short_hash([(name, file.stat().st_mtime_ns) for name, file in maps.items()])
            made["stills"] = build_stills(folder / f"stills-{version}.bin", stills, maps, config, show)
            made["pairs"] = build_pairs(folder / "pairs.bin", chosen, config, show)
    if "locator" in stages or "outline" in stages:
        scenery = build_scenery(folder.parent / "scenery.bin", footage.backgrounds, show)
        is_held = np.isin(scenery.groups, np.unique(scenery.groups)[:: round(1 / HELD_OUT_SHARE)])
        made["without_object"] = scenery[~is_held]
    if "locator" in stages:
        made["with_object"] = build_scenes(folder / "scenes.bin", tracks + stills, limit, show)
        made["held_out"] = build_scenes(folder / "held-scenes.bin", unseen + unseen_stills, limit // 10, show)
    if "outline" in stages:
        made["cutouts"] = build_cutouts(folder / "cutouts.bin", outlined, config, show)
    individuals = len({track.group for track in tracks}) + len(stills)
    few = footage.is_varied and individuals < MANY_INDIVIDUALS
    return Examples(**made, has_depths=bool(depths), few_individuals=few)


def _squared(boxes: np.ndarray) -> np.ndarray:
    centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) / 2
    return np.hstack([centres - reach, centres + reach])


def shard(examples: Examples, rank: int, ranks: int) -> Examples:
    if examples.pairs is not None and len(examples.pairs) < MIN_PAIRS * ranks:
        raise FootageError(
            f"Only {len(examples.pairs)} pairs of frames can be matched, and training needs {MIN_PAIRS * ranks}. "
            + "".join(f"{count} are rejected: {reason}. " for reason, count in examples.pairs.rejected.items())
            + "Add footage in which the object moves a little from each frame to the next, or give --labels."
        )
    parts = {name: own for name, own in vars(examples).items() if isinstance(own, Records) and name != "held_out"}
    shares: dict = {name: records[rank::ranks] for name, records in parts.items() if len(records) >= ranks}
    return replace(examples, **shares)
