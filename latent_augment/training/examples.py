"""The records that one rank trains on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from latent_augment.config import ModelConfig
from latent_augment.errors import FootageError
from latent_augment.footage import Footage
from latent_augment.training.pairs import build_colour_views, build_pairs, build_stills, choose_pairs
from latent_augment.training.records import Records
from latent_augment.training.scenes import build_scenery, build_scenes

MIN_PAIRS = 16  # for each rank
HELD_OUT_SHARE = 0.06
RECORDS_VERSION = 1  # raise it when the records' content changes, so that cached ones are made again


@dataclass(frozen=True)
class Examples:
    pairs: Records
    stills: Records
    scenes: Records | None = None  # with the object, for the locator
    scenery: Records | None = None  # without it


def held_out_groups(footage: Footage) -> set[str]:
    """The folders or clips that are kept for validation. A single one cannot be split."""
    groups = sorted({track.group for track in footage.tracks})
    count = min(len(groups) - 1, max(1, round(HELD_OUT_SHARE * len(groups))))
    return set(np.random.default_rng(0).permutation(groups)[:count].tolist())


def records_folder(cache: Path, footage: Footage, config: ModelConfig) -> Path:
    return cache / f"records-{RECORDS_VERSION}-{footage.fingerprint}-{config.recipe}-{config.has_locator}"


def prepare_examples(
    footage: Footage, held_out: Collection[str], config: ModelConfig, folder: Path, limit: int, progress: bool
) -> Examples:
    """Records of at most `limit` pairs and as many stills."""
    tracks = [track for track in footage.tracks if track.group not in held_out]
    stills = [still for still in footage.stills if still.group not in held_out]
    stills = stills[:: len(stills) // limit + 1]
    pairs, sized = choose_pairs(tracks, limit), folder / str(limit)
    if config.recipe == "paper":
        alone = [(still, np.zeros((1, 2), np.int64)) for still in stills]
        examples = Examples(
            build_colour_views(sized / "pairs.bin", pairs, 2, config, progress),
            build_colour_views(sized / "stills.bin", alone, 1, config, progress),
        )
    else:
        examples = Examples(
            build_pairs(sized / "pairs.bin", pairs, config, progress),
            build_stills(sized / "stills.bin", stills, config, progress),
        )
    if not config.has_locator:
        return examples
    scenes = build_scenes(sized / "scenes.bin", tracks + stills, limit, progress)
    return replace(
        examples, scenes=scenes, scenery=build_scenery(folder / "scenery.bin", footage.backgrounds, progress)
    )


def shard(examples: Examples, rank: int, ranks: int) -> Examples:
    if len(examples.pairs) < MIN_PAIRS * ranks:
        raise FootageError(
            f"Only {len(examples.pairs)} pairs of frames can be matched, and training needs {MIN_PAIRS * ranks}. "
            "Add footage in which the object moves a little from each frame to the next."
        )
    parts = {name: records for name, records in vars(examples).items() if records and len(records) >= ranks}
    return replace(examples, **{name: records[rank::ranks] for name, records in parts.items()})
