import json
import warnings

import kornia.augmentation as K
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from transforms.hosts import portrait_tensor

from latent_augment import AugmentedLoader, LatentLinearAugment
from latent_augment.functional import Augmenter, NoObjectWarning, warp_images, warp_points
from latent_augment.transforms import kornia
from latent_augment.transforms.census import SAMPLE_SIZE


def test_a_draw_is_json_and_honours_p():
    draw = Augmenter(p=0.3).draw(5000, torch.Generator().manual_seed(0))
    assert json.loads(json.dumps(draw)) == draw
    assert draw.count(None) == pytest.approx(3500, abs=120)


def test_moves_have_the_promised_distributions():
    augmenter = Augmenter(steps=(1, 3))
    model, moves = augmenter.model(), augmenter.moves(range(4000), slots=2)
    assert {model.motions[i] for i in moves.motion.flat} == set(model.default_motions)
    assert np.quantile(moves.steps, [0, 0.5, 1]) == pytest.approx([1, 2, 3], abs=0.05)
    assert np.allclose(np.cov(moves.noise.reshape(4000, -1).T), np.eye(2 * model.noise_size), atol=0.1)
    assert np.array_equal(augmenter.moves([5], slots=1).noise[0, 0], moves.noise[5, 0])
    assert len(set(Augmenter(motions="all").moves(range(500)).motion.flat)) == len(model.motions)
    assert set(Augmenter(motions=[model.motions[1]]).moves(range(20)).motion.flat) == {1}


def test_each_object_gets_its_own_motion():
    images = portrait_tensor().repeat(1, 1, 2)[None]
    boxes = torch.tensor([[[32.0, 32, 78, 78], [144, 32, 190, 78]]])
    warp = Augmenter(steps=4, region="boxes").warp(images, [3], boxes)
    noses = torch.tensor([[[55.0, 58], [167, 58]]])
    first, second = (warp_points(noses, warp) - noses)[0]
    assert min(first.norm(), second.norm(), (first - second).norm()) > 0.05


def test_a_picture_moves_the_same_alone_and_in_a_batch():
    augmenter, images = Augmenter(steps=4), portrait_tensor().expand(3, -1, -1, -1)
    batch = warp_images(images, augmenter.warp(images, [1, None, 2]))
    assert torch.equal(batch[1], images[1])
    assert (batch[2].int() - warp_images(images[:1], augmenter.warp(images[:1], [2]))[0]).abs().max() <= 1


def test_one_warning_when_nothing_is_found():
    augmenter, blank = Augmenter(), torch.zeros(SAMPLE_SIZE // 2, 1, 16, 16)
    with pytest.warns(NoObjectWarning, match='region="full"') as record:
        for _ in range(5):
            augmenter.warp(blank, range(len(blank)))
    assert len(record) == 1
    with warnings.catch_warnings(action="error", category=NoObjectWarning):
        Augmenter().warp(portrait_tensor().expand(SAMPLE_SIZE, -1, -1, -1), range(SAMPLE_SIZE))


@pytest.mark.parametrize("size", [(0, 5), (1, 70000), (20000, 20000)])
def test_sizes_beyond_the_limits_are_refused(size):
    with pytest.raises(ValueError, match="Resize or crop"):
        Augmenter().warp(torch.zeros(()).expand(1, 3, *size), [0])


def test_a_model_that_draws_pixels_redraws_the_chosen_images_and_keeps_alpha(monkeypatch):
    augmenter, images = Augmenter(region="full"), torch.rand(2, 4, 8, 8)
    monkeypatch.setattr(augmenter.model(), "draws_pixels", True)
    monkeypatch.setattr(augmenter.model(), "redraw", lambda images, windows, moves: 1 - images, raising=False)
    expected = images.clone()
    expected[1, :3] = 1 - images[1, :3]
    assert torch.equal(warp_images(images, augmenter.warp(images, [None, 4])), expected)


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


def through_functional(images, augmenter=Augmenter(p=1)):  # noqa: B008
    return warp_images(images, augmenter.warp(images, augmenter.draw(len(images))))


@pytest.mark.parametrize(
    "step",
    [
        LatentLinearAugment(p=1),
        K.AugmentationSequential(kornia.LatentLinearAugment(p=1)),
        AugmentedLoader([], ["image"], p=1).augment,
        through_functional,
    ],
    ids=["torchvision", "kornia", "loader", "functional"],
)
def test_a_compiled_module_may_hold_the_transform(step):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.step = step

        def forward(self, images):
            return 2 * self.step(images / 2)

    images, results = portrait_tensor()[None] / 255, []
    for net in (Net(), torch.compile(Net(), backend="eager")):
        torch.manual_seed(0)
        results.append(net(images))
    assert torch.equal(*results) and not torch.equal(results[0], images)
