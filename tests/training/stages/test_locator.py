import itertools

import numpy as np
import torch

from latent_augment.config import ModelConfig
from latent_augment.data.examples import Examples
from latent_augment.data.locator_views import SCENE, compose_views
from latent_augment.data.scenery import SCENERY, build_scenery
from latent_augment.model.file import build_model
from latent_augment.training.loop import seed_for
from latent_augment.training.stages import locator


def test_a_resumed_run_gets_the_same_batches_from_the_middle_of_a_round(tmp_path, monkeypatch):
    monkeypatch.setattr(locator, "ROUND", 16)
    monkeypatch.setattr("latent_augment.data.scenery.CLUTTER_SCENES", 4)
    monkeypatch.setattr(locator, "compose_views", random_views)
    scenery = build_scenery(tmp_path / "scenery.bin", [], progress=False)
    stage = locator.LocatorStage(build_model(ModelConfig()), Examples(scenery, scenery, scenery, scenery))
    with torch.random.fork_rng():
        whole, resumed = (list(itertools.islice(stage.batches(first, seed_for), 20 - first)) for first in (0, 13))
    torch.testing.assert_close(resumed, whole[13:], rtol=0, atol=0)
    assert len({float(views[0, 0, 0, 0]) for views, _ in whole}) == len(whole)


def random_views(scenes, scenery, count, size, turn, rng, negatives):
    return rng.integers(256, size=(count, size, size), dtype="uint8"), size * rng.random((count, 4, 3), "float32")


def test_negatives_show_a_dark_object_as_a_light_one_too():
    def sampler(dtype, **planes):
        record = np.zeros(1, dtype)
        for name, value in planes.items():
            record[name] = value
        return lambda count, _: record.repeat(count)

    scenes = sampler(SCENE, grey=10, outline=255, objects=[[112, 112, 56]] + [[0, 0, 0]] * 3)
    light = {}
    for negatives in (False, True):
        views, objects = compose_views(scenes, sampler(SCENERY), 200, 64, False, np.random.default_rng(0), negatives)
        middles = [view[int(y), int(x)] for view, (x, y, size) in zip(views, objects[:, 0], strict=True) if size]
        light[negatives] = np.mean(np.array(middles) > 128)
    assert light[False] == 0 and 0.2 < light[True] < 0.5
