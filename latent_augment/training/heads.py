"""Which heads a run's model has: those that it keeps, and those that the footage can teach."""

import dataclasses
import logging

from latent_augment.config import RECIPES
from latent_augment.data.outline_views import outline_reach, outlined_frames
from latent_augment.errors import TrainingError
from latent_augment.footage.load import FEWEST_OUTLINES
from latent_augment.footage.track import Footage
from latent_augment.model.base import Model
from latent_augment.model.file import build_model
from latent_augment.training.loop import seed_for
from latent_augment.training.plan import FINDERS, Plan

NOT_TAUGHT = {
    "locator": "the object fills the whole picture",
    "outline": "too few frames could be outlined. Give masks or polygons with --labels",
    "motion": "there are only photos. Without videos or numbered frames, a model can replace scenery but not move",
}

logger = logging.getLogger(__name__)


def head_of(stage: str) -> str:
    return stage if stage in FINDERS else "motion"


def new_model(plan: Plan, initial: Model | None, footage: Footage) -> Model:
    """It has the heads of `initial` that stay, and those to learn that the footage can teach."""
    seed_for(plan.seed, "weights")
    config, anew = initial.config if initial else RECIPES[plan.recipe], initial is None or "encoder" in plan.stages
    wanted, kept = {head_of(stage) for stage in plan.learns}, set(plan.keep if anew else config.heads)
    if missing := kept - set(config.heads):
        raise TrainingError(f"{plan.init} has no {min(missing)} to keep. Leave it out of --keep.")
    if "motion" in wanted - kept and not anew:
        raise TrainingError(f"{plan.init} has no encoder. Run train-encoder on it first.")
    if initial is None or "motion" not in config.heads:
        config = dataclasses.replace(config, rigid=plan.rigid)
    elif plan.rigid and not config.rigid:
        raise TrainingError(f"The motions of {plan.init} are not rigid. Leave out --rigid or --init.")
    locates = not footage.fills_frame if anew else config.has_locator
    frames = outlined_frames(footage.tracks + footage.stills)
    outlined = config.recipe == "warp" and len(frames) >= FEWEST_OUTLINES
    taught = {"locator": locates, "outline": locates and outlined, "motion": bool(footage.tracks)}
    for head in sorted(wanted & {head for head in taught if not taught[head]}):
        if "encoder" not in plan.stages or not (locates or footage.tracks):
            raise TrainingError(f"This footage cannot teach the {head}: {NOT_TAUGHT[head if locates else 'locator']}.")
        if locates and config.recipe == "warp":
            logger.warning("The model gets no %s: %s.", head, NOT_TAUGHT[head])
    if "outline" not in config.heads:
        config = dataclasses.replace(config, outline_channels=RECIPES["warp"].outline_channels)
    config = config.with_heads(kept | {head for head in wanted if taught[head]})
    if "motion" not in config.heads and "encoder" in plan.stages:
        config = dataclasses.replace(config, default_steps=(0.0, 0.0))
    if anew and "outline" not in kept:
        config = dataclasses.replace(config, any_heading=footage.any_heading and config.has_locator)
    if "outline" in wanted and taught["outline"]:
        config = dataclasses.replace(config, outline_reach=outline_reach(frames, config))
    model = build_model(config)
    if initial:
        model.load_state_dict(initial.state_dict(), strict=False)  # their heads may differ
        model.card = {key: text for key, text in initial.card.items() if key == "terms" or plan.keep or not anew}
    if initial and not anew:
        model.operators, model.motions = initial.operators, initial.motions
        model.default_motions = initial.default_motions
    return model
