import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from synthetic import write_footage

from latent_augment.cli import main
from latent_augment.evaluation.preview import PORTRAIT, TILE
from latent_augment.files.pictures import read_pages
from latent_augment.functional import Augmenter
from latent_augment.model.loading import find_weights, read_model


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run(command, code=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_help_imports_nothing_heavy():
    check = "import sys, latent_augment.cli; assert not {'torch', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=PORTRAIT.parents[2]).returncode == 0


def test_preview_writes_a_sheet_and_an_animation():
    run("preview --out sheet.png --steps 0,4 --motions turn-left")
    sheet = Image.open("sheet.png")
    still, moved = (sheet.crop((x, 30, x + TILE, 190)).tobytes() for x in (0, TILE + 2))
    assert sheet.width == 2 * (TILE + 2) and still != moved
    run("preview --out sheet.gif --motions turn-left")
    assert Image.open("sheet.gif").n_frames > 8


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("info absent.safetensors", "no weights file"),
        ("preview --motions fly", "no motion 'fly'"),
        ("preview --out sheet.txt", ".png"),
        ("motions faces --drop turn-left", "--out"),
        ("train . --out a.safetensors", "no videos"),
    ],
)
def test_errors_are_one_message(command, cause):
    assert cause in run(command, code=1).output


def test_apply_mirrors_a_tree_repeatably_and_spares_its_source(tmp_path):
    (tmp_path / "src/a").mkdir(parents=True)
    shutil.copy(PORTRAIT, "src/a/x.jpg")
    (tmp_path / "src/bad.png").write_text("junk")
    assert "bad.png" in run("apply src one -n 2 --workers 2").output
    run("apply src two -n 2 --workers 1")
    one, two = ([path.read_bytes() for path in sorted((tmp_path / name).glob("a/x_?.jpg"))] for name in ("one", "two"))
    assert one == two and len(set(one)) == 2
    assert "exists" in run("apply src one", code=1).output
    assert "outside" in run("apply src src --overwrite", code=1).output
    assert (tmp_path / "src/a/x.jpg").read_bytes() == PORTRAIT.read_bytes()


def test_apply_writes_pages_and_deep_colour_whole_and_names_the_rest(tmp_path):
    (source := tmp_path / "src").mkdir()
    portrait = Image.open(PORTRAIT).crop((100, 0, 356, 256))
    for name in ("good.jpg", "a" * 250 + ".jpg"):
        portrait.save(source / name)
    portrait.save(source / "phone.jpg", "MPO", save_all=True, append_images=[portrait.resize((64, 64))])
    for name in ("moving.png", "moving.webp", "stack.tif"):
        portrait.save(source / name, save_all=True, append_images=[portrait.rotate(3)], duration=[40, 70])
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(str(source / name), deep := np.asarray(portrait, np.uint16) * 255)
    (source / "loop.jpg").symlink_to("loop.jpg")
    (source / "labels.json").write_text("{}")
    output = run("apply src out --workers 1 --steps 4", code=1).output
    assert [output.count(cause) for cause in ("too long", "loop.jpg: cannot", "labels.json: it may hold")] == [1, 1, 1]
    assert len(list((tmp_path / "out").iterdir())) == 7
    for name in ("moving_1.png", "moving_1.webp", "stack_1.tif"):
        assert Image.open(f"out/{name}").n_frames == 2
    assert [page.info["duration"] for page in read_pages(tmp_path / "out/moving_1.png")] == [40, 70]
    for name in ("deep_1.png", "deep_1.tif"):
        same = cv2.imread(f"out/{name}", cv2.IMREAD_UNCHANGED) == deep
        assert same[-20:].all() and not same.all()


def test_motions_edits_a_model_and_keeps_the_original(tmp_path):
    original = shutil.copy(find_weights("faces"), tmp_path / "m").read_bytes()
    first, second, *rest = read_model("m").motions
    run(f"motions m --name {first}={second}", code=1)
    assert (tmp_path / "m").read_bytes() == original
    run(f"motions m --name {second}=sway --drop {first} --default sway --terms CC0")
    model = read_model("m")
    assert (model.motions, model.default_motions) == (("sway", *rest), ("sway",))
    assert (tmp_path / "m.1.bak").read_bytes() == original
    assert "Terms: CC0" in run("info m").output


def test_a_repeated_default_motion_keeps_its_share_through_a_renaming():
    run("motions faces --out m --default smile,talk,smile")
    run("motions m --name smile=grin")
    assert read_model("m").default_motions == ("grin", "talk", "grin")


def test_a_halved_motion_goes_as_far_in_twice_the_steps():
    run("motions faces --out m --half smile=smirk")
    model, latent, noise = read_model("m"), torch.full((1, 16), 0.3), torch.ones(1, 16)
    whole, half = (
        model.operators(
            latent,
            torch.tensor([model.motion_numbers([name])]),
            torch.tensor([[steps]]),
            noise[:, : model.operators.residuals.shape[-1]],
        )
        for name, steps in (("smile", 2.0), ("smirk", 4.0))
    )
    assert whole.norm() > 0.1 and torch.allclose(whole, half, atol=1e-3)
    assert "different name" in run("motions m --half talk=smirk", code=1).output


def test_the_stages_run_one_at_a_time(tmp_path):
    write_footage(tmp_path / "data", clips=4, frames=7)
    run("train-encoder data --out one --iterations 3")
    run("fit-operator data --init one --out two --motions 2")
    run("train-generator data --init two --out three --iterations 3")
    assert "Held-out scores" in (tmp_path / "three.report.html").read_text()
    scores = json.loads(run("evaluate data/ball0 --weights three --json").stdout)
    assert scores["pairs"] > 0 and scores["copy"] > 0


def test_motions_sets_the_default_steps_and_their_skew():
    run("motions faces --steps 1 3 --skew 2 --out m")
    default, given = (Augmenter(steps=steps, weights="m").moves(range(500)).steps for steps in (None, (1, 3)))
    assert 1 <= default.min() < default.max() <= 3
    assert (np.median(default), np.median(given)) == pytest.approx((1.5, 2), abs=0.12)
