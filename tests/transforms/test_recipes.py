"""The recipes of docs/pipelines.md for training frameworks, run as they are printed."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from transforms.hosts import portrait, portrait_tensor

PAGE = (Path(__file__).parents[2] / "docs/pipelines.md").read_text(encoding="utf-8")


def run(heading, **names):
    exec(re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1].replace("p=0.5", "p=1"), names)
    return names


def test_lightning_augments_training_batches_and_no_others():
    lightning, seen = pytest.importorskip("pytorch_lightning"), {}

    class Model(lightning.LightningModule):
        def training_step(self, batch):
            seen["training"] = batch

        def validation_step(self, batch):
            seen["validation"] = batch

        def configure_optimizers(self):
            return torch.optim.SGD([torch.zeros(1, requires_grad=True)])

    sample = portrait_tensor(), portrait_tensor()[0]
    loader, model = torch.utils.data.DataLoader([sample] * 2, 2), run("Lightning", Model=Model)["AugmentedModel"]()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
    lightning.Trainer(max_epochs=1, **quiet).fit(model, loader, loader)
    assert all(torch.equal(part[0], own) for part, own in zip(seen["validation"], sample, strict=True))
    images, masks = seen["training"]
    assert (images[:, 0].float() - masks).abs().mean() < (images[:, 0].float() - sample[1]).abs().mean()


def test_timm_gets_the_moved_picture():
    pytest.importorskip("timm")
    transform, picture = run("timm")["transform"], Image.fromarray(portrait())
    assert transform(picture).shape == (3, 224, 224)
    assert np.any(np.array(transform.transforms[0](picture)) != portrait())


def test_ultralytics_moves_its_keypoints_with_the_picture(tmp_path, monkeypatch):
    for name, value in {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("ultralytics")
    import albumentations as A
    from ultralytics.cfg import get_cfg
    from ultralytics.data import YOLODataset

    pixels = np.pad(portrait(), ((0, 8), (0, 16), (0, 0)), "edge")
    pixels[57:60, 54:57] = 255, 0, 255
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.fromarray(pixels).save(tmp_path / "images/a.png")
    (tmp_path / "labels/a.txt").write_text(f"0 0.45 0.45 0.4 0.4 {55.5 / 128} {58.5 / 128} 2")
    (transform,) = run("Ultralytics", model=(model := mock.Mock())) and model.train.call_args.kwargs["augmentations"]
    transform.steps, transform.motions = 6, ["turn-left"]
    others = dict.fromkeys(["mosaic", "translate", "scale", "fliplr", "hsv_h", "hsv_s", "hsv_v"], 0.0)
    settings = get_cfg(overrides=others | {"augmentations": [A.to_dict(transform)]})  # as its trainer passes them on
    data = {"names": {0: "face"}, "kpt_shape": [1, 3], "channels": 3}
    sample = YOLODataset(img_path=tmp_path / "images", imgsz=128, data=data, task="pose", hyp=settings)[0]
    red, green, blue = sample["img"].int()
    dot, point = (red + blue - 2 * green > 200).nonzero().flip(1).float().mean(0), 128 * sample["keypoints"][0, 0, :2]
    assert (dot + 0.5 - point).abs().max() < 1 and point[0] < 52.5
