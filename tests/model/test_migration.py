"""Files and checkpoints that the released versions write, made here by their own code from git's history."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import safetensors
import safetensors.torch
import synthetic
import torch
from transforms.hosts import portrait_tensor

from latent_augment.functional import Augmenter
from latent_augment.model.file import pack_model
from latent_augment.model.loading import read_model
from latent_augment.training import train

RELEASES = {1: "fa71940", 2: "ad0b1e7"}
# Keeps a checkpoint from within each stage of each recipe, and the fields of one draw.
OLD_RUNS = """
import shutil, sys, torch
from latent_augment.functional import Augmenter
from latent_augment.training import loop, progress, run, scenes
from latent_augment.training.locator import LocatorStage

augmenter = Augmenter(steps=4)
moves = [torch.tensor(part) for part in augmenter.moves([5])]
torch.save((moves, augmenter.warp(torch.load("image.pt"), [5]).fields), "draw.pt")

def save(self, save=progress.Progress.save):
    save(self)
    if self.iteration == 1:
        shutil.copy(self.path, f"{self.model.config.recipe}-{len(self.finished)}.checkpoint")

progress.Progress.save, loop.CHECKPOINT_SECONDS, run._finish = save, 0, lambda *_: None
scenes.CLUTTER_SCENES, LocatorStage.cpu_batch_size = 4, 8
for recipe in ("warp", "paper"):
    run.train("balls", recipe, iterations=6, recipe=recipe, cache="cache", accelerator="cpu", progress=False)
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", "-o", folder / "old.tar", RELEASES[request.param], "latent_augment", "weights"]
    if subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(folder / "old.tar") as archive:
        archive.extractall(folder, filter="data")
    synthetic.write_footage(folder / "balls", clips=3, frames=8, scene=True, step=12)
    torch.save(portrait_tensor()[None], folder / "image.pt")
    subprocess.run([sys.executable, "-c", OLD_RUNS], cwd=folder, check=True)
    return folder, request.param


def test_the_released_weights_open_whole_and_move_as_they_did(release):
    folder, version = release
    path = folder / "weights/faces.safetensors"
    with safetensors.safe_open(path, "pt") as file:
        old = json.loads(file.metadata()["latent_augment"])
    header, tensors = pack_model(read_model(path))
    assert old["format_version"] == version
    assert (list(header["motions"]), list(header["default_motions"])) == (old["motions"], old["default_motions"])
    assert header["card"] == old["card"]
    torch.testing.assert_close(tensors, safetensors.torch.load_file(path), rtol=0, atol=0, check_dtype=False)

    model, image = Augmenter(weights=path).model(), portrait_tensor()[None]
    moves, fields = torch.load(folder / "draw.pt")
    moved = model.edit(image, model.windows(image), torch.dstack(moves).float())
    assert (moved.fields - fields).norm() < 0.2 * fields.norm()  # Fields are inverted more exactly now.
    assert "motion" in model.quicker


@pytest.mark.parametrize(("recipe", "finished"), [("warp", 0), ("warp", 1), ("warp", 3), ("paper", 3)])
def test_a_released_checkpoint_resumes(release, recipe, finished, monkeypatch):
    folder, _ = release
    monkeypatch.setattr("latent_augment.training.run.write_report", lambda *_, **__: None)
    monkeypatch.setattr("latent_augment.training.run.score", lambda *_: None)
    out = folder / f"{recipe}-{finished}"
    before = safetensors.torch.load_file(f"{out}.checkpoint")
    train(folder / "balls", out, iterations=6, recipe=recipe, cache=folder / "new", accelerator="cpu", progress=False)
    after = read_model(out).state_dict()
    for part, stage in (("locator", 0), ("encoder", 1), ("generator", 3)):
        same = all(torch.equal(value, before[name]) for name, value in after.items() if name.startswith(part))
        assert same == (stage < finished)
