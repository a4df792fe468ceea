"""The records that one rank trains on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from latent_augment.config import ModelConfig
from latent_augment.data.locator_views import build_scenery, build_scenes
from latent_augment.data.pairs import build_colour_views, build_pairs, build_stills, choose_runs
from latent_augment.data.records import Records
from latent_augment.errors import FootageError
from latent_augment.footage.track import Footage, Track

MIN_PAIRS = 16  # for each rank
HELD_OUT_SHARE, FEWEST_GROUPS = 0.1, 5
RECORDS_VERSION = 4  # raise it when the records' content changes, so that cached ones are made again


@dataclass(frozen=True)
class Examples:
    pairs: Records
    stills: Records
    with_object: Records | None = None  # this and the next teach the locator
    without_object: Records | None = None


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


def records_folder(footage: Footage, config: ModelConfig) -> Path:
    settings = f"{config.recipe}-{config.has_locator}-{config.any_heading}-{config.context}-{config.view_size}"
    return footage.cache / f"records-{RECORDS_VERSION}-{footage.fingerprint}-{settings}"


def prepare_examples(footage: Footage, config: ModelConfig, limit: int, progress: bool) -> Examples:
    """Records of at most `limit` pairs and as many stills, without those that are held out."""
    (tracks, unseen), folder = split(footage), records_folder(footage, config) / str(limit)
    held_out = {track.group for track in unseen} - {track.group for track in tracks}
    stills = [still for still in footage.stills if still.group not in held_out]
    if config.any_heading:  # whose tracks have squares as long as the object
        stills = [replace(still, boxes=_squared(still.boxes)) for still in stills]
    chosen, stills = choose_runs(tracks, limit), stills[:: len(stills) // limit + 1]
    if config.recipe == "paper":
        pairs = build_colour_views(folder / "pairs.bin", chosen, 2, config, progress)
        singles = build_colour_views(folder / "stills.bin", [(still, 0) for still in stills], 1, config, progress)
    else:
        pairs = build_pairs(folder / "pairs.bin", chosen, config, progress)
        singles = build_stills(folder / "stills.bin", stills, config, progress)
    if not config.has_locator:
        return Examples(pairs, singles)
    scenes = build_scenes(folder / "scenes.bin", tracks + stills, limit, progress)
    return Examples(pairs, singles, scenes, build_scenery(folder.parent / "scenery.bin", footage.backgrounds, progress))


def _squared(boxes: np.ndarray) -> np.ndarray:
    centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) / 2
    return np.hstack([centres - reach, centres + reach])


def shard(examples: Examples, rank: int, ranks: int) -> Examples:
    if len(examples.pairs) < MIN_PAIRS * ranks:
        raise FootageError(
            f"Only {len(examples.pairs)} pairs of frames can be matched, and training needs {MIN_PAIRS * ranks}. "
            + "".join(f"{count} are rejected: {reason}. " for reason, count in examples.pairs.rejected.items())
            + "Add footage in which the object moves a little from each frame to the next, or give --labels."
        )
    parts = {name: records for name, records in vars(examples).items() if records and len(records) >= ranks}
    return replace(examples, **{name: records[rank::ranks] for name, records in parts.items()})
