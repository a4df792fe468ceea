"""A model and its scores, in words."""

import json
from collections.abc import Mapping
from typing import Any

from latent_augment.model.base import Model

CONTENDERS = {"copy": "Copying the frame", "random_warp": "A random warp", "model": "The model"}
NO_MOTIONS = "The model has no motions, since it has not learnt from video."
SCORE_MEANING = "Mean error to the real later frame, best of 32 draws; lower is better."


def is_convincing(scores: Mapping[str, Any] | None) -> bool:
    gains = (scores or {}).get("gains")
    return bool(gains) and all(gain > spread for gain, spread in gains.values())  # type: ignore[union-attr]


def verdict(model: Model) -> list[str]:
    """What a user should read first about a model that has just been trained, a sentence at a time."""
    lines, footage = [], model.card.get("footage", {})
    if "pairs" in footage:
        reasons = "; ".join(f"{count}: {reason}" for reason, count in footage["rejected"].items())
        rejected = f"rejected ({reasons})" if reasons else "none rejected"
        lines.append(f"Pairs of frames: {footage['pairs']} kept, {rejected}.")
    if "object" in footage:
        lines.append(f"The object was taken from {footage['object']}.")
    lines += _finding_lines(model.card.get("finding", {}))
    lines += _motion_lines(model.card.get("scores")) if model.motions else [NO_MOTIONS]
    spent = ", ".join(f"{work} {seconds:.0f} s" for work, seconds in model.card.get("seconds", {}).items())
    return lines + [f"Time: {spent}."] * bool(spent)


def _finding_lines(scores: Mapping[str, Any]) -> list[str]:
    lines = []
    if (found := scores.get("found")) is not None:
        advice = "" if found >= 0.9 else " It leaves the rest unchanged: raise --minutes, or give --labels."
        lines.append(f"The locator finds the object in {found:.0%} of held-out frames.{advice}")
    if (overlap := scores.get("outline")) is not None:
        advice = "" if overlap >= 0.7 else " That is too rough for `scenery`: raise --minutes, or give masks."
        lines.append(f"Its outline overlaps the held-out ones by {overlap:.0%} (IoU).{advice}")
    return lines


def _motion_lines(scores: Mapping[str, Any] | None) -> list[str]:
    if not scores:
        return ["Too little evidence: no held-out pair could be scored. Add footage."]
    lines = []
    gains, pairs = scores.get("gains") or {}, f"{scores['pairs']} held-out pairs"
    for name, (gain, spread) in gains.items():
        lines.append(f"Error cut against {CONTENDERS[name].lower()}: {gain:.0%} +- {spread:.0%} (95% interval).")
    if is_convincing(scores):
        return [*lines, f"On {pairs} the model beats both."]
    if scores["beats_baselines"]:
        return [*lines, f"Too little evidence: on {pairs} its lead may be chance. Add footage, or raise --minutes."]
    return [*lines, f"On {pairs} the model does not beat both. Check the objects, add footage or raise --minutes."]


def describe_scores(scores: Mapping[str, Any] | None) -> str:
    rows = [SCORE_MEANING, *(f"  {label:<18} {scores[key]:.4f}" for key, label in CONTENDERS.items())] if scores else []
    return "\n".join([*_finding_lines(scores or {}), *_motion_lines(scores), *rows])


def describe_motions(model: Model) -> str:
    if not model.motions:
        return NO_MOTIONS if model.is_whole else "Motions: none yet. Run fit-operator."
    width, drawn = max(map(len, model.motions)), model.default_motions
    rows = [
        f"  {name:<{width}}  {drawn.count(name) / len(drawn):4.0%}  {moduli.min():.3f} to {moduli.max():.3f}"
        for name, moduli in zip(model.motions, model.operators.spectrum.abs(), strict=True)
    ]
    return "\n".join(["Motions, with their shares of the default draws and their ranges of |eigenvalue|:", *rows])


def describe_model(model: Model) -> str:
    card: dict[str, Any] = {"data": "not stated", "terms": "not stated"} | model.card
    scores = card.pop("scores", None)
    config = model.config
    found = "found by the locator" if config.has_locator else "the whole picture"
    lines = [f"Recipe: {config.recipe}", f"Latents: {config.latents}", f"Object: {found}", describe_motions(model)]
    lines += [
        f"Outline: {'yes' if model.outliner else 'none'}",
        "Default steps: {:g} to {:g}".format(*config.default_steps),
    ]
    for key, text in card.items():
        lines.append(f"{key.capitalize()}: {text if isinstance(text, str) else json.dumps(text)}")
    return "\n".join(lines + [f"Scores: {describe_scores(scores)}"] * bool(model.motions))
