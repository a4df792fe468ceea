"""What only a GPU can show. `./run gpu` runs these."""

import numpy as np
import pytest
import synthetic
import torch
from transforms.hosts import HOSTS, portrait_tensor, sample
from trial.conftest import write  # noqa: F401

from latent_augment import LatentLinearAugment
from latent_augment.model.loading import read_model
from latent_augment.training import train
from latent_augment.trial import trial

pytestmark = pytest.mark.skipif(not torch.cuda.device_count(), reason="needs a GPU")


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("host", ["core", "loader", "torchvision", "kornia"])
def test_cuda_matches_the_cpu(host, mixed):
    before = sample()
    expected = HOSTS[host](before, p=1, steps=4)
    with torch.autocast("cuda", enabled=mixed):
        on_gpu = HOSTS[host](before._make(item.cuda() for item in before), p=1, steps=4)
        nets_on_gpu = HOSTS[host](before, p=1, steps=4, device="cuda")
    assert all(item.is_cuda for item in on_gpu)
    for moved in (on_gpu, nets_on_gpu):
        assert (moved.points.cpu() - expected.points).abs().max() < 0.2
        assert (moved.boxes.cpu() - expected.boxes).abs().max() < 0.3
        assert (moved.image.cpu().float() - expected.image).abs().mean() < 1


def test_cuda_batches_do_not_synchronise():
    transform, images = LatentLinearAugment(), portrait_tensor().repeat(256, 1, 1, 1).cuda()
    transform(images)  # Loads the model, and settles the no-object count.
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert transform(images).is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("recipe", ["warp", "paper"])
def test_every_stage_trains_on_cuda(recipe, tmp_path):
    footage = synthetic.write_footage(tmp_path / "scenes", clips=6, frames=8, scene=True, step=12)
    options = {"recipe": recipe, "accelerator": "cuda", "cache": tmp_path / "cache", "progress": False}
    card = read_model(train(footage, tmp_path / "model", iterations=100, **options)).card
    assert set(card["training"]) >= {"locator", "encoder", "generator"}
    assert card["scores"]["model"] < (card["scores"]["copy"] if recipe == "warp" else np.inf)


@pytest.mark.parametrize("kind", ["project", "masks", "yolo"])
def test_a_trial_runs_on_cuda(write, kind):  # noqa: F811
    options = {"settings": [{"steps": 2}], "region": "full", "rounds": 4, "baseline": "mild", "workers": 1}
    before, after = (
        trial(write(kind, 16), iterations=iterations, device="cuda", progress=False, **options).baseline_error
        for iterations in (1, 150)
    )
    assert after < 0.5 * before
