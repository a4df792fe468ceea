"""The settings of the transform that a trial tries."""

from collections.abc import Mapping, Sequence
from typing import Any

from latent_augment.config import MAX_STEPS
from latent_augment.model.base import Model

Settings = Mapping[str, Any]  # the arguments that differ from the defaults


def candidates(model: Model, region: str) -> list[Settings]:
    """The defaults, and then one change at a time."""
    has_scenery, high = model.outliner is not None or region == "mask", model.config.default_steps[1]
    if not model.motions:
        return [{"scenery": 0.8}, {"scenery": 0.4}] if has_scenery else []
    ranges = [(round(a * high, 1), min(round(b * high, 1), MAX_STEPS)) for a, b in ((0.05, 0.4), (0.4, 1.6))]
    found: list[Settings] = [{}, *({"steps": steps} for steps in ranges)]
    if len(model.motions) > 2:
        found.append({"motions": "all" if model.motions != model.default_motions else [*model.motions[:2]]})
    return found + [{"scenery": 0.8}] * has_scenery


def combined(ranked: Sequence[Settings]) -> Settings:
    """Every change that beat the defaults, given the candidates from the best down."""
    merged: dict[str, Any] = {}
    for settings in ranked:
        if not settings:
            break
        merged = {**settings, **merged}
    return merged


def as_code(settings: Settings) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
