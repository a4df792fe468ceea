"""A model and its scores, in words."""

import json
from collections.abc import Mapping
from typing import Any

from latent_augment.model.base import Model

CONTENDERS = {"copy": "Copying the frame", "random_warp": "A random warp", "model": "The model"}
SCORE_MEANING = "Mean error to the real later frame, best of 32 draws; lower is better."


def verdict(scores: Mapping[str, Any] | None) -> str:
    if not scores:
        return "The model has not been scored on held-out clips."
    if scores["beats_baselines"]:
        return f"On {scores['pairs']} pairs of frames the model beats both copying and a random warp."
    return (
        f"On {scores['pairs']} pairs of frames the model does not beat both copying and a random warp. "
        "Train for longer, or add footage of more objects."
    )


def describe_scores(scores: Mapping[str, Any] | None) -> str:
    if not scores:
        return verdict(scores)
    rows = [f"  {label:<18} {scores[key]:.4f}" for key, label in CONTENDERS.items()]
    return "\n".join([SCORE_MEANING, *rows, verdict(scores)])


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
