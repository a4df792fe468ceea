"""Learning outlines: from photos with masks, for a model that had none, and with the object's heading."""

import cv2
import numpy as np
import pytest
import synthetic
import torch
from click.testing import CliRunner
from PIL import Image

from latent_augment.cli import main
from latent_augment.config import ModelConfig
from latent_augment.data.outline_views import build_cutouts, outline_reach
from latent_augment.errors import TrainingError
from latent_augment.footage.tracking.outlines import Outline, pack
from latent_augment.functional import Augmenter, warp_images
from latent_augment.model.file import build_model, read_file, save_model
from latent_augment.model.loading import read_model
from latent_augment.training import train


def photo(seed):
    """A pale egg before dark scenery, and its mask."""
    rng, mask = np.random.default_rng(seed), np.zeros((120, 160), np.uint8)
    cv2.ellipse(mask, rng.integers((60, 50), (100, 70)).tolist(), (32, 22), 0, 0, 360, 255, -1)
    egg, scenery = synthetic.texture(seed, 120, 160, 4) // 4 + 190, synthetic.texture(seed + 99, 120, 160) // 2
    return np.where(mask[..., None] > 0, egg, scenery), mask


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eggs")
    for seed in range(20):
        for kind, picture in zip(("images", "masks"), photo(seed), strict=True):
            (folder / kind).mkdir(exist_ok=True)
            Image.fromarray(picture).save(folder / kind / f"{chr(97 + seed)}.png")
    return {"data": folder / "images", "labels": folder / "masks", "cache": folder / "cache", "progress": False}


def test_photos_alone_give_a_model_that_outlines_and_does_not_move(project, tmp_path, caplog):
    out = train(out=tmp_path / "eggs", iterations=250, **project)
    model = read_model(out)
    assert (model.config.heads, model.motions, model.config.default_steps) == (("locator", "outline"), (), (0, 0))
    assert model.card["finding"]["outline"] > 0.7 and "only photos" in caplog.text

    picture, mask = photo(99)
    images = torch.from_numpy(picture).permute(2, 0, 1)[None]
    augmenter = Augmenter(weights=out, scenery=1, region="boxes")
    box = cv2.boundingRect(mask)
    warp = augmenter.warp(images, [1], torch.tensor([[[*box[:2], box[0] + box[2], box[1] + box[3]]]]))
    changed = (warp_images(images, warp) != images)[0].any(0).numpy()
    assert changed[mask > 0].mean() < 0.15 and changed[mask == 0].mean() > 0.8

    arguments = [
        "preview",
        f"{project['data']}/a.png",
        "--weights",
        f"{out}",
        "--region",
        "full",
        "--out",
        f"{out}.png",
    ]
    assert CliRunner().invoke(main, arguments).exit_code == 0 and (tmp_path / "eggs.png").exists()


def test_an_outline_is_added_to_a_model_and_the_rest_stays(project, tmp_path):
    faces = read_model("faces")
    old = build_model(faces.config.with_heads(["locator", "motion"]))
    old.load_state_dict(faces.state_dict(), strict=False)
    old.operators, old.motions, old.default_motions = faces.operators, faces.motions, faces.default_motions
    save_model(old, tmp_path / "old")
    out = train(out=tmp_path / "new", stages=["outline"], init=tmp_path / "old", iterations=2, **project)
    before, after = (read_file(path)[1] for path in (tmp_path / "old", out))
    assert all(torch.equal(after[name], before[name]) for name in before if not name.startswith("graphs."))
    assert read_model(out).outliner and read_model(out).motions == faces.motions


def test_kept_heads_stay_as_they_are(tmp_path):
    footage = synthetic.write_footage(tmp_path / "scenes", clips=3, frames=8, scene=True, step=12)
    options = {"init": "faces", "keep": ["locator", "outline"], "cache": tmp_path / "cache", "progress": False}
    tuned = read_model(train(footage, tmp_path / "tuned", stages=["encoder"], iterations=2, **options)).state_dict()
    same = {name.split(".")[0] for name, value in read_model("faces").state_dict().items() if value.equal(tuned[name])}
    changed = {
        name.split(".")[0] for name, value in read_model("faces").state_dict().items() if not value.equal(tuned[name])
    }
    assert {"locator", "outliner"} <= same and changed == {"encoder", "generator"}


def test_footage_without_outlines_cannot_teach_one(quick):
    with pytest.raises(TrainingError, match="cannot teach the outline"):
        quick(stages=["outline"], init="faces")


class Still:
    """As much of a track of one frame as outlines need."""

    name, boxes, headings = "still", np.array([[44.0, 38, 108, 82]]), (np.nan,)

    def __init__(self, mask):
        self.outlines = [Outline(0.0, self.boxes[0], pack(mask > 0))]

    def __len__(self):
        return 1

    def frame(self, _):
        return photo(0)[0]


def test_the_wide_view_is_wider_for_an_object_that_leaves_its_box():
    egg, with_body = np.zeros((2, 120, 160), np.uint8)
    egg[40:80, 46:106] = with_body[40:, 20:130] = 255
    reaches = [outline_reach([(Still(mask), 0)], ModelConfig()) for mask in (egg, with_body)]
    assert reaches == [1, 1.5]


def test_a_streak_beyond_the_picture_teaches_nothing(tmp_path):
    mask = np.zeros((120, 160), np.uint8)
    mask[40:, 60:90] = 255
    (record,) = build_cutouts(tmp_path / "cut.bin", [(Still(mask), 0)], ModelConfig(), False).read()
    assert record["colour"][[80, 150], 80, 3].tolist() == [255, 255]
    assert record["streak"][[80, 150], 80].tolist() == [0, 255] and not record["streak"][:, :60].any()
