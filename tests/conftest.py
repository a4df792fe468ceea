import os
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, settings

from latent_augment.config import RECIPES
from latent_augment.model.file import build_model, save_model
from latent_augment.model.loading import read_model

os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", ALBUMENTATIONS_NO_TELEMETRY="1", ALBUMENTATIONS_OFFLINE="1")
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)

settings.register_profile(
    "quick", max_examples=15, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def paper_weights(tmp_path_factory):
    """A small untrained model of the paper's recipe, with the faces' operators and no locator."""
    model, faces = build_model(replace(RECIPES["paper"], latents=16).with_heads(["motion"])), read_model("faces")
    model.operators, model.motions, model.default_motions = faces.operators, faces.motions, faces.default_motions
    save_model(model, path := tmp_path_factory.mktemp("weights") / "paper.safetensors")
    return path
