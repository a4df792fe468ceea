import json
import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from latent_augment import checkpoint
from latent_augment.checkpoint import find_weights, load_model, read_model, save_model
from latent_augment.config import ModelConfig
from latent_augment.errors import WeightsError
from latent_augment.functional import Augmenter
from latent_augment.recipes import build_model

CPU = torch.device("cpu")


@pytest.fixture
def saved(tmp_path):
    save_model(read_model("faces"), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_model_survives_saving_whole(saved):
    before, after = read_model("faces"), read_model(saved)
    torch.testing.assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert np.array_equal(after.operators.logarithms, before.operators.logarithms)
    assert np.array_equal(after.operators.residuals, before.operators.residuals)
    for name in ("config", "motions", "default_motions", "card"):
        assert getattr(after, name) == getattr(before, name)


def test_a_file_of_format_version_1_opens_whole_and_runs(tmp_path):
    model, faces = build_model(ModelConfig(widths="wide")), read_model("faces")
    layout = sorted((name, tuple(tensor.shape)) for name, tensor in model.state_dict().items())
    assert zlib.crc32(str(layout).encode()) == 250387654  # the names and shapes in a file that version 1 wrote
    model.operators, model.motions, model.default_motions = faces.operators, faces.motions, faces.default_motions
    header, tensors = checkpoint.pack_model(model)
    del header["config"]["widths"]
    checkpoint.write_file(tmp_path / "old", header | {"format_version": 1}, tensors)

    torch.testing.assert_close(read_model(tmp_path / "old").state_dict(), model.state_dict(), rtol=0, atol=0)
    assert Augmenter(weights=tmp_path / "old", region="full").warp(torch.rand(1, 3, 64, 64), [0]).fields.any()


def test_the_shipped_file_is_small():
    assert find_weights("faces").stat().st_size <= 5e6


def test_a_model_loads_once_and_again_after_it_is_saved(saved):
    first = load_model(saved, CPU)
    assert load_model(str(saved), CPU) is first
    save_model(read_model(saved), saved)
    assert load_model(saved, CPU) is not first


def test_loading_leaves_the_random_stream_and_makes_ordinary_tensors(saved):
    state = torch.get_rng_state()
    with torch.inference_mode():
        model = load_model(saved, CPU)
    assert torch.equal(torch.get_rng_state(), state)
    assert not any(weight.is_inference() for weight in model.parameters())


def foreign(path, header=None):
    metadata = header and {checkpoint.HEADER_KEY: json.dumps(header)}
    safetensors.torch.save_file({"weight": torch.zeros(3)}, path, metadata)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "no weights file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "truncated"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: torch.save({}, path), "not a safetensors file"),
        (foreign, "not a latent-augment model"),
        (lambda path: foreign(path, {"format_version": 99}), "version 99.*Upgrade"),
        (lambda path: foreign(path, {"format_version": 1, "config": {}}), "damaged"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(saved, spoil, message):
    spoil(saved)
    with pytest.raises(WeightsError, match=message) as error:
        read_model(saved)
    assert saved.name in str(error.value)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), read_model(saved)
    model.card["terms"] = "changed"
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_hub_names_go_through_huggingface_hub(saved, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: asked.append(names) or str(saved))
    assert read_model("hf://owner/repo/folder/model.safetensors").motions == read_model("faces").motions
    assert asked == [("owner/repo", "folder/model.safetensors")]


def test_hub_errors_name_the_fix(monkeypatch):
    with pytest.raises(WeightsError, match="hf://owner/repo/file"):
        read_model("hf://owner/repo")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(WeightsError, match=r"pip install.*hub"):
        read_model("hf://owner/repo/file")
