import pytest
import torch
from torch.utils.data import DataLoader
from transforms.hosts import portrait_tensor

from latent_augment import AugmentedLoader


def test_the_loader_augments_dictionaries_and_ragged_labels():
    boxes = [torch.tensor([[30.0, 30, 80, 80]] * n) for n in (1, 3)]
    batch = {"x": portrait_tensor().repeat(2, 1, 1, 1), "boxes": boxes, "y": torch.arange(2), "name": ["a", "b"]}
    (out,) = AugmentedLoader([batch], {"x": "image", "boxes": "boxes"}, "cpu", p=1, steps=4)
    assert [len(b) for b in out["boxes"]] == [1, 3] and not torch.equal(out["boxes"][1], boxes[1])
    assert not torch.equal(out["x"][0], out["x"][1])
    assert out["name"] == ["a", "b"] and out["y"].tolist() == [0, 1]


def test_the_loader_stands_in_for_the_one_it_wraps_and_refuses_unnamed_labels():
    loader = AugmentedLoader(DataLoader([(portrait_tensor(), torch.zeros(5, 2))] * 4, 2), ["image"])
    assert (len(loader), len(loader.dataset)) == (2, 4)
    with pytest.raises(ValueError, match=r"item 1 .* has no role"):
        next(iter(loader))


def test_a_batch_on_an_accelerator_is_never_read_by_the_host():
    batch = torch.zeros(8, 3, 64, 64, dtype=torch.uint8), torch.zeros(8, 64, 64).long(), torch.zeros(8, 5, 2)
    torch.manual_seed(0)
    (out,) = AugmentedLoader([batch], ["image", "mask", "keypoints"], "meta", p=0.5)
    assert [(t.shape, t.dtype, t.is_meta) for t in out] == [(t.shape, t.dtype, True) for t in batch]
