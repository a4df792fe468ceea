"""Whatever looks like a geometric label follows or is refused, and whatever does not is left alone."""

from collections import UserDict, deque, namedtuple
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import default_collate
from torchvision import tv_tensors
from transforms.hosts import portrait, portrait_tensor

from latent_augment import AugmentedLoader, LatentLinearAugment

SIZE, BOX = (120, 112), [30, 34, 80, 84]
PIL = Image.fromarray(portrait())


def augment(*inputs):
    torch.manual_seed(0)
    return LatentLinearAugment(p=1, steps=4)(*inputs)


@dataclass(frozen=True, slots=True)
class Frozen:
    item: object


Named = namedtuple("Named", "item")
CONTAINERS = {
    "UserDict": (lambda item: UserDict(item=item), lambda held: held["item"]),
    "read-only": (lambda item: MappingProxyType({"item": item}), lambda held: held["item"]),
    "deque": (lambda item: deque([item]), lambda held: held[0]),
    "dataclass": (Frozen, lambda held: held.item),
    "namedtuple": (Named, lambda held: held.item),
    "object": (lambda item: SimpleNamespace(item=[{"deep": item}]), lambda held: held.item[0]["deep"]),
}


@pytest.mark.parametrize(("pack", "unpack"), CONTAINERS.values(), ids=CONTAINERS)
def test_in_any_container_a_wrapped_label_follows_and_a_plain_one_is_refused(pack, unpack):
    points = tv_tensors.KeyPoints([[56.0, 60]], canvas_size=SIZE)
    given = pack(points)
    moved = unpack(augment(PIL, given)[1])
    assert torch.equal(moved, augment(PIL, points)[1]) and not torch.equal(moved, points)
    assert unpack(given) is points
    with pytest.raises(TypeError, match="left behind"):
        augment(PIL, pack(torch.tensor([BOX])))


@pytest.mark.parametrize(
    "target",
    [
        {"boxes": [BOX]},
        {"boxes": [torch.tensor(BOX), torch.tensor(BOX)]},
        {"gt_bboxes": np.ones((2, 4))},
        {"faceLandmarks": {"nose": (56, 60)}},
        {"object": [{"name": "face", "bndbox": {"xmin": "30", "ymin": "34", "xmax": "80", "ymax": "84"}}]},
        {"regions": [{"x": 56.5, "y": 60}]},
        {"left": 30, "top": 34, "width": 50, "height": 50},
        {"bbox": "30,34,80,84"},
        {"segmentation": [[30, 34, 80, 34, 80, 84]]},
        {"size": [120, 112], "counts": b"Qa05"},
        {"masks": torch.zeros(2, 60, 56)},
        {"mask": [[0, 1, 0], [1, 1, 0]]},
        {"label": np.zeros(SIZE)},
        {"target": np.zeros((*SIZE, 5))},
        {"target": [[0] * 112] * 120},
        {"labels": np.array([[3, 0.5, 0.5, 0.2, 0.3]])},
        {"instance_ids": torch.zeros(60, 56)},
        {"nose": (56, 60), "chin": (55, 80)},
        np.array([(56, 60)], [("x", "f4"), ("y", "f4")]),
        torch.zeros(17, 30, 28),
        torch.zeros(17, 64, 64),
        torch.tensor([[0.4, 0.5], [0.6, 0.7]]),
        torch.tensor([[56.0, 60, 2], [0, 0, 0]]),
        torch.linspace(30, 80, 136),
        BOX,
        [(56, 60), (40, 45)],
    ],
    ids=lambda target: repr(target)[:40],
)
def test_a_label_that_cannot_follow_is_refused(target):
    with pytest.raises(TypeError, match=r"sample\[1\].* left behind.*tv_tensors"):
        augment(PIL, target)
    assert augment(PIL, {"static": target})[1]["static"] is target


@pytest.mark.parametrize(
    "target",
    [
        torch.tensor(3),
        torch.eye(5)[:2],
        torch.tensor([0.1, 0.2, 0.3, 0.4]),
        torch.tensor([[0.1, 0.9], [0.6, 0.4]]),
        torch.ones(40).long(),
        torch.linspace(-2, 2, 512),
        torch.linspace(-2, 2, 7 * 768).view(7, 768),
        [101, 2023, 2003, 102],
        (751, 2),
        np.array([[500, 0, 56], [0, 500, 60], [0, 0, 1]]),
        {"image_id": 7, "labels": [20, 30, 60, 70], "area": [50.0, 60, 70, 80], "orig_size": (120, 112)},
        {"input_ids": torch.arange(30, 60), "attention_mask": torch.ones(1, 30), "mask": 1, "num_keypoints": 5},
        {"mask_path": "7.png", "bbox_format": "xyxy", "boxes": [], "keypoints_visible": np.ones((5, 1))},
        {"path": Path("a.jpg"), "decode": len, "nothing": None, "tags": {"a", "b"}, "names": np.array(["a", "b"])},
    ],
    ids=lambda target: repr(target)[:40],
)
def test_other_items_come_back_as_they_are(target):
    image, same = augment(PIL, target)
    assert same is target and image.tobytes() != PIL.tobytes()


def test_a_table_of_boxes_is_refused():
    table = pytest.importorskip("pandas").DataFrame([BOX], columns=["xmin", "ymin", "xmax", "ymax"])
    with pytest.raises(TypeError, match="xmin"):
        augment(PIL, table)


def test_classes_beside_their_boxes_are_no_box():
    boxes, classes = tv_tensors.BoundingBoxes([BOX] * 4, format="XYXY", canvas_size=SIZE), torch.tensor(BOX)
    assert augment(PIL, boxes, classes)[2] is classes


def test_an_object_that_holds_itself_is_searched_once():
    target = SimpleNamespace(boxes=[BOX])
    target.owner = target
    with pytest.raises(TypeError, match="boxes"):
        augment(PIL, target)


DEPTH = tv_tensors.Image(torch.linspace(0, 1, 112).expand(1, *SIZE))


@pytest.mark.parametrize(
    ("sample", "key"),
    [
        ({"one_hot": torch.eye(5)[:2], "image": portrait_tensor()}, "image"),
        ({"depth": DEPTH, "image": tv_tensors.Image(portrait_tensor()[:1])}, "image"),
        ({"id": 3, "image": portrait()}, "image"),
        ((PIL, DEPTH), 0),
        ((PIL.convert("L"), DEPTH), 0),
        ((DEPTH, portrait_tensor()), 1),
        ((torch.eye(5)[:2], portrait_tensor()[:1]), 1),
    ],
)
def test_the_photo_is_what_the_nets_look_at(sample, key):
    assert np.array_equal(augment(sample)[key], augment(sample[key]))
    assert not np.array_equal(augment(sample)[key], sample[key])


@pytest.mark.parametrize(
    "batch",
    [{"image": [PIL] * 3}, {"img": [PIL.convert("L")] * 2}, [PIL, PIL], [{"image": PIL}] * 2, ((PIL, PIL), (0, 1))],
)
def test_a_list_of_samples_does_not_get_one_warp(batch):
    with pytest.raises(TypeError, match="separate samples"):
        augment(batch)


@pytest.mark.parametrize(
    "extra",
    [{"extra": BOX}, {"extra": [[56, 60], [40, 45]]}, {"extra": {"xmin": 3, "ymin": 4}}, {"x1": 3, "y1": 4}],
    ids=repr,
)
def test_the_loader_refuses_collated_labels_without_a_role(extra):
    batch = default_collate([{"image": portrait_tensor(), "size": (120, 112), "name": "a"} | extra] * 4)
    loader = AugmentedLoader([], {"image": "image"})
    with pytest.raises((TypeError, ValueError), match="has no role"):
        loader.augment(batch)
    assert loader.augment({key: batch[key] for key in ("image", "size", "name")})["size"] is batch["size"]


@pytest.mark.parametrize(
    ("roles", "label", "message"),
    [
        (["image"], np.zeros((4, *SIZE)), "has no role"),
        (["image"], [PIL.convert("L")] * 4, "has no role"),
        (["image", "boxes"], default_collate([BOX] * 4), "inside out"),
        (["image", "boxes"], torch.tensor([[[0.2, 0.2, 0.8, 0.8]]] * 4), "in pixels"),
        (["image", "mask"], torch.zeros(4, 60, 56), "same size"),
    ],
)
def test_the_loader_refuses_what_could_not_follow(roles, label, message):
    with pytest.raises((TypeError, ValueError), match=message):
        AugmentedLoader([], roles, p=1).augment([portrait_tensor().repeat(4, 1, 1, 1), label])


@pytest.mark.parametrize("roles", [["image", "keypoints"], {"photo": "image", "nose": "keypoints"}])
def test_the_loader_keeps_a_named_tuple(roles):
    batch = namedtuple("Batch", "photo nose")(portrait_tensor()[None], torch.tensor([[[56.0, 60]]]))
    assert not torch.equal(AugmentedLoader([], roles, p=1).augment(batch).nose, batch.nose)
