"""What only a GPU can show. `./run gpu` runs these."""

import numpy as np
import pytest
import synthetic
import torch
from torch.utils.data import DataLoader
from transforms.hosts import HOSTS, portrait_tensor, sample
from trial.conftest import write  # noqa: F401

from latent_augment import AugmentedLoader, LatentLinearAugment
from latent_augment.geometry.devices import constant
from latent_augment.geometry.replay import CAPTURED_AT, Replays
from latent_augment.model.loading import load_model, read_model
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
        assert all(transform(images).is_cuda for _ in range(4 * CAPTURED_AT))
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("recipe", ["warp", "paper"])
def test_every_stage_trains_on_cuda(recipe, tmp_path):
    footage = synthetic.write_footage(tmp_path / "scenes", clips=6, frames=8, scene=True, step=12)
    options = {"recipe": recipe, "accelerator": "cuda", "cache": tmp_path / "cache", "progress": False}
    card = read_model(train(footage, tmp_path / "model", iterations=100, **options)).card
    assert set(card["training"]) >= {"locator", "encoder", "generator"}
    assert card["scores"]["model"] < (card["scores"]["copy"] if recipe == "warp" else np.inf)


def test_a_replay_reads_new_values_and_keeps_its_constants():
    calls, offsets = [], constant(lambda size: torch.arange(size, device="cuda"), most=1)

    def shifted(values):
        calls.append(len(values))
        return values + offsets(len(values))

    inputs = [torch.randn(size, device="cuda") for _ in range(8) for size in (100, 200)]
    replays = Replays()
    outputs = [replays(shifted, values) for values in inputs]
    assert all(torch.equal(a, b + torch.arange(len(b)).cuda()) for a, b in zip(outputs, inputs, strict=True))
    assert calls.count(100) == CAPTURED_AT + 1


@pytest.mark.parametrize("kind", ["project", "masks", "yolo", "classes"])
def test_a_trial_runs_on_cuda(write, kind):  # noqa: F811
    options = {"settings": [{"steps": 2}], "region": "full", "rounds": 4, "baseline": "mild", "workers": 1}
    before, after = (
        trial(write(kind, 16), iterations=iterations, device="cuda", progress=False, **options).baseline_error
        for iterations in (1, 150)
    )
    assert after < 0.5 * before or (kind == "classes" and 0 < after < 100)  # whose discs are all alike


@pytest.mark.parametrize("settings", [{}, {"scenery": 0.5}, {"region": "boxes"}], ids=str)
def test_replayed_batches_match_plain_ones(settings, monkeypatch):
    def batches():
        torch.manual_seed(0)
        roles, samples = (
            ["image", "mask", "boxes", "keypoints"],
            [sample(portrait_tensor().roll(n, 2)) for n in range(20)],
        )
        shuffled = DataLoader(samples * 12, 20, shuffle=True, pin_memory=True)
        return list(AugmentedLoader(shuffled, roles, "cuda", steps=4, **settings))

    replayed = batches()
    assert load_model("faces", replayed[0].image.device).replays._captures
    monkeypatch.setattr(Replays, "__call__", lambda _, function, *arguments: function(*arguments))
    for ours, plain in zip(replayed, batches(), strict=True):
        assert (ours.points - plain.points).abs().max() < 0.2 and (ours.boxes - plain.boxes).abs().max() < 0.3
        assert (ours.image.float() - plain.image).abs().mean() < 0.5
