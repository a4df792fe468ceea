"""Runs against whichever of albumentations and AlbumentationsX is installed."""

import copy
import json
import pickle
import subprocess
import sys

import albumentations as A
import numpy as np
import pytest
import torch
from transforms.hosts import compose, portrait

import latent_augment
from latent_augment.functional import Augmenter, Warp
from latent_augment.transforms import albumentations


@pytest.fixture(params=[albumentations.LatentLinearAugment, latent_augment.LatentLinearAugment], ids=["own", "top"])
def transform(request):
    return request.param(p=1, steps=(3, 4))


def test_every_target_follows_one_warp(transform):
    assert isinstance(transform, A.DualTransform)
    image, mask = portrait(), portrait()[..., 0]
    pipeline = A.Compose([A.OneOf([transform], p=1)], additional_targets={"right": "image", "parts": "mask"})
    out = pipeline(image=image, right=image, mask=mask, parts=mask, masks=np.stack([mask] * 2))
    assert not np.array_equal(out["image"], image) and not np.array_equal(out["mask"], mask)
    assert np.array_equal(out["right"], out["image"])
    assert all(np.array_equal(moved, out["mask"]) for moved in (out["parts"], *out["masks"]))


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(("frames", "masks"), [("images", "masks"), ("volume", "mask3d")])
def test_a_clip_gets_one_motion(transform, frames, masks, grey):
    clip = np.stack([portrait()[..., 1] if grey else portrait()] * 3)
    data = {frames: clip, masks: np.stack([portrait()[..., 0]] * 3)}
    for name, moved in A.Compose([transform])(**data).items():
        assert moved.shape == data[name].shape and (moved == moved[0]).all() and (moved != data[name]).any()


def test_extra_columns_survive(transform):
    labels = {"bboxes": np.float32([[30, 30, 80, 80, 7]]), "keypoints": np.float32([[56, 60, 9]])}
    out = compose([transform])(image=portrait(), **labels)
    assert (out["bboxes"][0][4], out["keypoints"][0][2]) == (7, 9)
    assert list(out["keypoints"][0][:2]) != [56, 60]


def test_a_replay_repeats_the_geometry_even_through_json(transform):
    first = A.ReplayCompose([transform])(image=portrait(), mask=portrait()[..., 0])
    record = json.loads(json.dumps(first["replay"]))
    again = A.ReplayCompose.replay(record, image=np.zeros_like(portrait()), mask=portrait()[..., 0])
    assert np.array_equal(again["mask"], first["mask"]) and not np.array_equal(first["mask"], portrait()[..., 0])
    with pytest.raises(ValueError, match="same size"):
        A.ReplayCompose.replay(record, image=portrait()[:50])


def test_a_replay_of_a_picture_without_an_object_changes_nothing(transform):
    record = A.ReplayCompose([transform])(image=np.zeros_like(portrait()))["replay"]
    assert np.array_equal(A.ReplayCompose.replay(record, image=portrait())["image"], portrait())


def test_copies_behave_like_the_original(transform):
    pipeline = A.Compose([transform], seed=3)
    copies = [pickle.loads(pickle.dumps(pipeline)), copy.deepcopy(pipeline)]
    expected = pipeline(image=portrait())["image"]
    assert all(np.array_equal(other(image=portrait())["image"], expected) for other in copies)
    assert len(pickle.dumps(pipeline)) < 100_000


def test_boxes_of_unknown_format_are_refused(transform):
    with pytest.raises((TypeError, ValueError), match="bbox_params"):
        A.Compose([transform])(image=portrait(), bboxes=np.float32([[30, 30, 80, 80]]))


def test_a_fresh_process_loads_a_saved_pipeline_and_imports_only_what_it_is_asked_to(tmp_path):
    A.save(A.Compose([latent_augment.LatentLinearAugment(0.7, (1, 2), region="full")]), str(tmp_path / "saved.json"))
    script = """
import sys, pytest, latent_augment
assert "torch" not in sys.modules
early = latent_augment.LatentLinearAugment(weights="no-such-file")
assert not {"albumentations", "kornia", "cv2"} & set(sys.modules)
import albumentations as A
with pytest.raises(TypeError, match="built before albumentations"):
    A.Compose([early])
from latent_augment import LatentLinearAugment
(loaded,) = A.load("saved.json").transforms
print(loaded.p, loaded.steps, loaded.region)
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.strip() == "0.7 (1.0, 2.0) full", result.stderr


@pytest.mark.parametrize("layout", ["xyas", "xysa"])
def test_a_keypoints_angle_and_scale_follow_as_they_do_in_an_affine_map(layout, monkeypatch):
    image, order = portrait(), [0, 1, 2, 3] if layout == "xyas" else [0, 1, 3, 2]
    points = np.float32([[50, 55, 40, 10], [60, 62, 300, 4]])[:, order]

    def run(transform):
        return A.Compose([transform], keypoint_params=A.KeypointParams(layout))(image=image, keypoints=points)

    expected = run(A.Affine(scale=(1.2, 1.2), rotate=(15, 15), p=1))["keypoints"]
    cos, sin = np.cos(np.radians(15)) / 1.2, np.sin(np.radians(15)) / 1.2
    field = np.tensordot([[cos - 1, -sin], [sin, cos - 1]], (np.indices((32, 32))[::-1] + 0.5) / 32 - 0.5, 1)
    warp = Warp(torch.tensor([[[-44.0, -40, 200]]]), torch.tensor(field).float()[None, None])
    monkeypatch.setattr(Augmenter, "warp", lambda *_: warp)
    np.testing.assert_allclose(run(albumentations.LatentLinearAugment(p=1))["keypoints"], expected, atol=0.05)


@pytest.mark.parametrize(
    "extra",
    [{"boxes": [[30, 30, 80, 80]]}, {"depth": np.ones((120, 112))}, {"target": {"landmarks": np.ones((5, 2))}}],
)
def test_a_label_under_a_key_that_is_no_target_is_refused(transform, extra):
    with pytest.raises(TypeError, match=r"left behind.*additional_targets"):
        A.Compose([transform])(image=portrait(), **extra)


def test_label_fields_and_other_plain_items_pass(transform):
    pipeline = A.Compose([transform], bbox_params=A.BboxParams("pascal_voc", label_fields=["kinds"]))
    out = pipeline(image=portrait(), bboxes=np.float32([[30, 30, 80, 80]] * 4), kinds=[20, 30, 60, 70], age=31)
    assert (list(out["kinds"]), out["age"]) == ([20, 30, 60, 70], 31)
