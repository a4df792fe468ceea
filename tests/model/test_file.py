import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from latent_augment.config import ModelConfig
from latent_augment.errors import WeightsError
from latent_augment.functional import Augmenter
from latent_augment.model import file
from latent_augment.model.file import build_model, save_model
from latent_augment.model.loading import find_weights, load_model, read_model

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def saved_once(tmp_path_factory):
    save_model(read_model("faces"), path := tmp_path_factory.mktemp("saved") / "model.safetensors")
    return path


@pytest.fixture
def saved(saved_once, tmp_path):
    return saved_once.copy_into(tmp_path)


def test_a_model_survives_saving_whole(saved):
    before, after = read_model("faces"), read_model(saved)
    torch.testing.assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert np.array_equal(after.operators.logarithms, before.operators.logarithms)
    assert np.array_equal(after.operators.residuals, before.operators.residuals)
    for name in ("config", "motions", "default_motions", "card"):
        assert getattr(after, name) == getattr(before, name)


def test_every_size_and_the_default_steps_come_from_the_file(tmp_path):
    sizes = {"view_size": 96, "field_size": 72, "noise": 2, "channels": (4, 6, 8, 10, 12, 2), "context": 3.0}
    config = ModelConfig(**sizes, default_steps=(7.0, 9.0), locator_channels=(4, 6, 8), locator_views=(48, 96))
    model, faces = build_model(config), read_model("faces")
    model.operators, model.motions, model.default_motions = faces.operators, faces.motions, faces.default_motions
    save_model(model, tmp_path / "odd")

    augmenter, image = Augmenter(weights=tmp_path / "odd", region="full"), torch.rand(1, 3, 100, 100)
    warp = augmenter.warp(image, [0])
    assert augmenter.model().config == config and set(augmenter.model().quicker) == {
        "motion",
        "locator-48",
        "locator-64",
        "locator-96",
    }
    assert warp.fields.shape[-1] == 72 and warp.fields.any() and warp.windows[0, 0, 2] == 300
    assert np.quantile(augmenter.moves(range(500)).steps, [0, 1]) == pytest.approx([7, 9], abs=0.05)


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
    metadata = header and {file.HEADER_KEY: json.dumps(header)}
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


def without_checksum(path, change):
    """Rewrite the file as an earlier release would have, after `change(header, tensors)`."""
    header, tensors = file.read_file(path)
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(file.GRAPH_PREFIX)}
    change(header, tensors)
    safetensors.torch.save_file(tensors, path, {file.HEADER_KEY: json.dumps(header)})


@pytest.mark.parametrize("place", [0.5, 0.99])
def test_one_changed_bit_fails_the_checksum(saved, place):
    content = bytearray(saved.read_bytes())
    content[int(place * len(content))] ^= 1
    saved.write_bytes(content)
    with pytest.raises(WeightsError, match=r"model\.safetensors is damaged .*checksum"):
        read_model(saved)


def test_a_changed_header_fails_the_checksum(saved):
    saved.write_bytes(saved.read_bytes().replace(b"nod-up", b"nod-on"))
    with pytest.raises(WeightsError, match="checksum"):
        read_model(saved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, t: t["encoder.latent.weight"][3, 3].fill_(torch.nan), "encoder.latent.weight"),
        (lambda _, t: t["generator.readout"][0, 0, 0].fill_(1e30), "generator.readout"),
        (lambda _, t: t["locator.net.0.1.running_var"].neg_(), "running_var"),
        (lambda _, t: t["operators.residuals"][0, 0, 0].fill_(torch.inf), "operators.residuals"),
        (lambda _, t: t["operators.logarithms"].zero_(), "eigenvalues"),
        (lambda _, t: t["operators.logarithms"].neg_(), "eigenvalues"),
        (lambda _, t: t.update({"operators.logarithms": t["operators.logarithms"][:, :8, :9].clone()}), ""),
        (lambda _, t: t.update({"encoder.latent.bias": torch.ones(3)}), "encoder.latent.bias"),
        (lambda _, t: t.pop("generator.position"), "generator.position"),
        (lambda h, _: h["motions"].pop(), "shapes"),
        (lambda h, _: h.update(default_motions=["fly"]), "no motion"),
        (lambda h, _: h.update(default_motions=[]), "default motion"),
        (lambda h, _: h["config"].update(latents=10**12), ""),
        (lambda h, _: h.update(config=None), ""),
        (lambda h, _: h.update(format_version="2"), "format version is '2'"),
    ],
)
def test_a_file_without_a_checksum_is_checked_by_its_values(saved, change, cause):
    without_checksum(saved, change)
    with pytest.raises(WeightsError, match=rf"(?s)model\.safetensors is damaged .*{cause}"):
        read_model(saved)


@pytest.mark.parametrize("length", [4, 1000, 300_000])
def test_a_zeroed_tail_is_found_without_a_checksum(saved, length):
    without_checksum(saved, lambda *_: None)
    saved.write_bytes(saved.read_bytes()[:-length] + bytes(length))
    with pytest.raises(WeightsError, match="zeroed"):
        read_model(saved)


def test_a_file_converted_to_half_precision_works(saved):
    without_checksum(saved, lambda _, t: t.update({name: value.half() for name, value in t.items()}))
    image = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    half, full = (Augmenter(weights=w, region="full").warp(image, [0]).fields for w in (saved, "faces"))
    assert (half - full).abs().max() < 0.02 * full.abs().max()


def test_a_new_transform_gets_a_replaced_file_and_a_running_one_keeps_its_model(saved):
    running = Augmenter(weights=saved)
    before = running.model().motions
    subprocess.run([sys.executable, "-m", "latent_augment", "motions", saved, "--drop", "pout"], check=True)
    assert set(before) - set(Augmenter(weights=saved).model().motions) == {"pout"}
    assert running.replace(steps=2).model().motions == before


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


@pytest.mark.parametrize(
    ("address", "kind", "revision"),
    [
        ("owner/repo", "model", None),
        ("owner/repo@v1", "model", "v1"),
        ("datasets/owner/repo@refs/pr/3", "dataset", "refs/pr/3"),
    ],
)
def test_hub_addresses_go_through_huggingface_hub(saved, monkeypatch, address, kind, revision):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names, **more: asked.append((names, more)) or saved)
    assert read_model(f"hf://{address}/folder/model.safetensors").motions == read_model("faces").motions
    assert asked == [(("owner/repo", "folder/model.safetensors"), {"repo_type": kind, "revision": revision})]


def test_a_dropped_download_names_the_address(monkeypatch):
    def drop(*_, **__):
        raise type("RemoteProtocolError", (Exception,), {})("peer closed connection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", drop)
    with pytest.raises(WeightsError, match=r"hf://owner/repo/file: peer closed"):
        read_model("hf://owner/repo/file")


def test_hub_errors_name_the_fix(monkeypatch):
    with pytest.raises(WeightsError, match="hf://owner/repo/file"):
        read_model("hf://owner/repo")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(WeightsError, match=r"pip install.*hub"):
        read_model("hf://owner/repo/file")
