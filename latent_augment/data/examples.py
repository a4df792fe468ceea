"""The records that one rank trains on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from latent_augment.config import ModelConfig
from latent_augment.data.locator_views import build_scenery, build_scenes
from latent_augment.data.pairs import build_colour_views, build_pairs, build_stills, choose_pairs
from latent_augment.data.records import Records
from latent_augment.errors import FootageError
from latent_augment.footage.track import Footage

MIN_PAIRS = 16  # for each rank
HELD_OUT_SHARE = 0.06
RECORDS_VERSION = 1  # raise it when the records' content changes, so that cached ones are made again


@dataclass(frozen=True)
class Examples:
    pairs: Records
    stills: Records
    with_object: Records | None = None  # this and the next teach the locator
    without_object: Records | None = None


def held_out_groups(footage: Footage) -> set[str]:
    """The folders or clips that are kept for validation. A single one cannot be split."""
    groups = sorted({track.group for track in footage.tracks})
    count = min(len(groups) - 1, max(1, round(HELD_OUT_SHARE * len(groups))))
    return set(np.random.default_rng(0).permutation(groups)[:count].tolist())


def records_folder(footage: Footage, config: ModelConfig) -> Path:
    settings = f"{config.recipe}-{config.has_locator}-{config.context}-{config.view_size}"
    return footage.cache / f"records-{RECORDS_VERSION}-{footage.fingerprint}-{settings}"


def prepare_examples(footage: Footage, config: ModelConfig, limit: int, progress: bool) -> Examples:
    """Records of at most `limit` pairs and as many stills, without those that are held out."""
    held_out, folder = held_out_groups(footage), records_folder(footage, config) / str(limit)
    tracks, stills = ([t for t in part if t.group not in held_out] for part in (footage.tracks, footage.stills))
    chosen, stills = choose_pairs(tracks, limit), stills[:: len(stills) // limit + 1]
    if config.recipe == "paper":
        pairs = build_colour_views(folder / "pairs.bin", chosen, 2, config, progress)
        alone = [(still, np.zeros((1, 2), np.int64)) for still in stills]
        singles = build_colour_views(folder / "stills.bin", alone, 1, config, progress)
    else:
        pairs = build_pairs(folder / "pairs.bin", chosen, config, progress)
        singles = build_stills(folder / "stills.bin", stills, config, progress)
    if not config.has_locator:
        return Examples(pairs, singles)
    scenes = build_scenes(folder / "scenes.bin", tracks + stills, limit, progress)
    return Examples(pairs, singles, scenes, build_scenery(folder.parent / "scenery.bin", footage.backgrounds, progress))


def shard(examples: Examples, rank: int, ranks: int) -> Examples:
    if len(examples.pairs) < MIN_PAIRS * ranks:
        raise FootageError(
            f"Only {len(examples.pairs)} pairs of frames can be matched, and training needs {MIN_PAIRS * ranks}. "
            "Add footage in which the object moves a little from each frame to the next."
        )
    parts = {name: records for name, records in vars(examples).items() if records and len(records) >= ranks}
    return replace(examples, **{name: records[rank::ranks] for name, records in parts.items()})
