"""A model and its scores, in words."""

import json
from collections.abc import Mapping
from typing import Any

from latent_augment.model.base import Model

CONTENDERS = {"copy": "Copying the frame", "random_warp": "A random warp", "model": "The model"}
SCORE_MEANING = "Mean error to the real later frame, best of 32 draws; lower is better."


def is_convincing(scores: Mapping[str, Any] | None) -> bool:
    gains = (scores or {}).get("gains")
    return bool(gains) and all(gain > spread for gain, spread in gains.values())  # type: ignore[union-attr]


def verdict(scores: Mapping[str, Any] | None, footage: Mapping[str, Any] | None = None) -> list[str]:
    """What a user should read first, a sentence at a time."""
    lines = []
    if footage:
        reasons = "; ".join(f"{count}: {reason}" for reason, count in footage["rejected"].items())
        rejected = f"rejected ({reasons})" if reasons else "none rejected"
        lines.append(f"Pairs of frames: {footage['pairs']} kept, {rejected}.")
        lines.append(f"The object was taken from {footage['object']}.")
    if not scores:
        return [*lines, "Too little evidence: no held-out pair could be scored. Add footage."]
    if (found := scores.get("found")) is not None:
        advice = "" if found >= 0.9 else " It leaves the rest unchanged: raise --minutes, or give --labels."
        lines.append(f"The locator finds the object in {found:.0%} of held-out frames.{advice}")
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
    return "\n".join([*verdict(scores), *rows])


def describe_motions(model: Model) -> str:
    if not model.motions:
        return "Motions: none yet. Run fit-operator."
    width = max(map(len, model.motions))
    rows = [
        f"  {'*' if name in model.default_motions else ' '} {name:<{width}}  {moduli.min():.3f} to {moduli.max():.3f}"
        for name, moduli in zip(model.motions, model.operators.spectrum.abs(), strict=True)
    ]
    return "\n".join(["Motions (* in the default set), with the spectrum's range of |eigenvalue|:", *rows])


def describe_model(model: Model) -> str:
    card: dict[str, Any] = {"data": "not stated", "terms": "not stated"} | model.card
    scores = card.pop("scores", None)
    config = model.config
    found = "found by the locator" if config.has_locator else "the whole picture"
    lines = [f"Recipe: {config.recipe}", f"Latents: {config.latents}", f"Object: {found}", describe_motions(model)]
    for key, text in card.items():
        lines.append(f"{key.capitalize()}: {text if isinstance(text, str) else json.dumps(text)}")
    return "\n".join([*lines, f"Scores: {describe_scores(scores)}"])
