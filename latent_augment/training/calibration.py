"""How strict the locator and the outline are, chosen on held-out frames."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from latent_augment.augment.labels import Labels
from latent_augment.augment.scenery import make_mattes
from latent_augment.data.examples import Examples, split, split_stills
from latent_augment.data.locator_views import compose_views
from latent_augment.data.outline_views import outlined_frames
from latent_augment.data.records import Records
from latent_augment.footage.track import Footage, Track, evenly
from latent_augment.model.base import Model
from latent_augment.model.search import FURTHER_SCORE, OBVIOUS_SCORE
from latent_augment.stages.layers import frozen

LOWEST, HIGHEST = 0.3, OBVIOUS_SCORE  # A good locator's quantile is noisy, so it needs a limit.
GIVEN_UP = 0.125  # of the objects, which are turned, cut and pasted; about half of these are too large to be found
VIEWS_PER_SCENE, VIEW_LIMITS = 4, (100, 1500)
FRAMES, SMALLER = 96, 0.7  # the latter is how much smaller than in the footage an object may be
KEPT, BIASES = 0.95, (1.3, 1.6, 2.0)  # The least allows for pictures that are harder than the footage.


def calibrate(stage: str, model: Model, examples: Examples, footage: Footage) -> None:
    """Set what follows from a stage that has just ended."""
    if stage == "locator" and examples.held_out:
        threshold = calibrate_threshold(model, examples.held_out, examples.without_object)
        smallest = smallest_share(footage.tracks + footage.stills, threshold)
        model.config = dataclasses.replace(model.config, threshold=threshold, smallest=smallest)
    if stage == "outline":
        bias = calibrate_bias(model, split(footage)[1] + split_stills(footage)[1])
        model.config = dataclasses.replace(model.config, outline_bias=bias)


def smallest_share(tracks: Sequence[Track], threshold: float) -> float:
    """A locator that needs a low threshold takes small things for objects, so it looks only for the footage's sizes."""
    if threshold >= FURTHER_SCORE:
        return 0.0
    middles = [(tracks[n], len(tracks[n]) // 2) for n in evenly(len(tracks), FRAMES)]
    shares = [np.sqrt(np.diff(t.boxes[n].reshape(2, 2), axis=0).prod()) / max(t.frame(n).shape) for t, n in middles]
    return round(SMALLER * float(np.quantile(shares, 0.05)), 3)


def calibrate_bias(model: Model, tracks: Sequence[Track]) -> float:
    """The least `outline_bias` with which new scenery spares KEPT of the objects that the locator finds."""
    trial, frames, cases = frozen(copy.deepcopy(model).cpu()), outlined_frames(tracks), []
    for track, n in (frames[at] for at in evenly(len(frames), FRAMES)):
        image, mask = torch.from_numpy(track.frame(n)).permute(2, 0, 1)[None], track.outlines[n].mask > 0
        if mask.any() and (windows := trial.windows(image)).numel():
            cases.append((image, windows, torch.from_numpy(mask)))
    for bias in BIASES if cases else ():
        trial.config = dataclasses.replace(trial.config, outline_bias=bias)
        kept = [
            make_mattes(trial, image, at, Labels(None, None, None))[0, mask].float().mean() for image, at, mask in cases
        ]
        if np.mean(kept) >= 255 * KEPT:
            break
    return trial.config.outline_bias


def calibrate_threshold(model: Model, scenes: Records, scenery: Records) -> float:
    """As strict as the objects allow, since the footage cannot show what else users' pictures hold."""
    lenient = frozen(copy.deepcopy(model).cpu())
    lenient.config = config = dataclasses.replace(model.config, threshold=LOWEST, smallest=0.0)
    count, size = int(np.clip(VIEWS_PER_SCENE * len(scenes), *VIEW_LIMITS)), 3 * config.locator_views[0] // 2
    samplers, rng = (scenes.sampler(), scenery.sampler()), np.random.default_rng(0)
    views, objects = compose_views(*samplers, count, size, config.any_heading, rng, obscured=0)
    parts = torch.from_numpy(views[objects[:, 0, 2] > 0, None]).split(64)
    best = torch.cat([F.pad(lenient.find(part)[..., 0], (0, 1)).amax(1) for part in parts])
    return round(float(best.quantile(GIVEN_UP).clamp(LOWEST, HIGHEST)), 3)
