"""The recipes that the errors and docs/pipelines.md give, run on real datasets."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from transforms.hosts import portrait

from latent_augment import LatentLinearAugment

PAGE = (Path(__file__).parents[3] / "docs/pipelines.md").read_text(encoding="utf-8")
BOX = [35.0, 35.0, 40.0, 45.0]


def recipe(call):
    """The code in the error that `call` raises. The docs must hold it too."""
    with pytest.raises(TypeError) as error:
        call()
    code = str(error.value).partition("\n\n")[2]
    assert code and " ".join(code.split()) in " ".join(PAGE.split())
    return code


def test_coco_detection(tmp_path):
    pytest.importorskip("pycocotools")
    from torchvision.datasets import CocoDetection

    Image.fromarray(portrait()).save(tmp_path / "a.png")
    face = {"bbox": BOX, "segmentation": [[35, 35, 75, 35, 75, 80, 35, 80]], "keypoints": [55, 58, 2, 0, 0, 0]}
    coco = {
        "images": [{"id": n, "file_name": "a.png", "width": 112, "height": 120} for n in (1, 2)],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "iscrowd": 0, "area": 1800} | face],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    transform = LatentLinearAugment(p=1, steps=4, motions=["turn-left"])
    names = {"images": tmp_path, "annotations": str(tmp_path / "coco.json"), "transform": transform}
    exec(recipe(lambda: CocoDetection(tmp_path, names["annotations"], transforms=transform)[0]), names)

    _, target = names["dataset"][0]
    held = target["masks"][0].nonzero().flip(1)
    assert (torch.cat([held.amin(0), held.amax(0) + 1 - held.amin(0)]) - target["boxes"][0]).abs().max() <= 1
    assert target["boxes"][0, 0] < 34 and target["keypoints"][0, 0, 0] < 53
    assert target["keypoints"][0, 1].tolist() == [0, 0] and target["visibility"].tolist() == [[2, 0]]
    assert names["dataset"][1][1]["boxes"].shape == (0, 4)


def test_hugging_face_rows_and_batches():
    datasets = pytest.importorskip("datasets")
    image, transform = Image.fromarray(portrait()), LatentLinearAugment(p=1, steps=4)
    rows = [{"image": image, "objects": {"bbox": [BOX] * n, "category": [1] * n}} for n in (1, 2, 0)]
    dataset = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    code = recipe(lambda: transform(dataset[0]))
    assert code == recipe(lambda: dataset.with_transform(transform)[:3])
    exec(code, names := {"dataset": dataset, "transform": transform})

    batch = names["dataset"][:3]
    assert len({image.tobytes(), *(moved.tobytes() for moved in batch["image"])}) == 4
    assert [len(objects["bbox"]) for objects in batch["objects"]] == [1, 2, 0]
    assert 0 < np.abs(names["dataset"][0]["objects"]["bbox"].numpy() - BOX).max() < 15
