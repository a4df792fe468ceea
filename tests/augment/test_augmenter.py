import dataclasses
import json
import pickle
import warnings

import kornia.augmentation as K
import numpy as np
import pytest
import torch
from transforms.hosts import portrait_tensor

from latent_augment import AugmentedLoader, LatentLinearAugment
from latent_augment.augment.missing_objects import SAMPLE_SIZE
from latent_augment.functional import Augmenter, NoObjectWarning, Redraw, warp_images, warp_points
from latent_augment.transforms import kornia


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


def test_a_model_that_draws_pixels_redraws_the_chosen_images_and_frames_and_keeps_alpha(paper_weights):
    augmenter, images = Augmenter(weights=paper_weights), torch.rand(3, 4, 8, 8)
    warp = augmenter.warp(images, [5, None, 4])
    drawn = warp_images(images, warp)
    assert isinstance(warp, Redraw) and len(pickle.dumps(warp)) < 20_000
    assert ((drawn - images).abs().amax((2, 3)) > 0.01).tolist() == [
        [True] * 3 + [False],
        [False] * 4,
        [True] * 3 + [False],
    ]
    clips = images[:, None].repeat(1, 2, 1, 1, 1)
    torch.testing.assert_close(warp_images(clips, augmenter.warp(clips, [5, None, 4]))[:, 1], drawn)


def test_an_overlay_lies_over_the_warped_pixels_and_labels_still_follow():
    images, nose = portrait_tensor()[None], torch.tensor([[[55.0, 58]]])
    warp = Augmenter(steps=4).warp(images, [1])
    covered = dataclasses.replace(warp, overlay=lambda pictures, windows: 255 - pictures)
    assert torch.equal(warp_images(images, covered), 255 - warp_images(images, warp))
    assert torch.equal(warp_points(nose, covered), warp_points(nose, warp))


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
