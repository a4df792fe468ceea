import kornia.augmentation as K
import pytest
import torch
from transforms.hosts import portrait_tensor

from latent_augment.transforms.kornia import LatentLinearAugment


def batch(count):
    return (portrait_tensor() / 255).repeat(count, 1, 1, 1)


def pipeline(*keys, **settings):
    torch.manual_seed(0)
    return K.AugmentationSequential(LatentLinearAugment(**{"p": 1, "steps": 4} | settings), data_keys=["input", *keys])


def vertices(b):
    return b[..., [0, 1, 2, 1, 2, 3, 0, 3]].unflatten(-1, (4, 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("key", "convert"),
    [
        ("bbox_edge", vertices),
        ("bbox_index", lambda b: vertices(b - 0.5)),
        ("bbox", lambda b: vertices(b - 0.5)),
        ("bbox_xyxy", lambda b: b - 0.5),
        ("bbox_xyxy_index", lambda b: b - 0.5),
        ("bbox_xywh", lambda b: torch.cat([b[..., :2], b[..., 2:] - b[..., :2]], -1)),
    ],
)
def test_every_box_key_moves_alike(key, convert):
    boxes = torch.tensor([[[35.0, 40, 75, 80]]])
    _, expected, moved = pipeline("bbox_xyxy_edge", key)(batch(1), boxes, convert(boxes))
    assert not torch.equal(expected, boxes) and torch.allclose(moved, convert(expected), atol=1e-3)


def test_both_keypoint_keys_move_alike_and_classes_stay():
    points, classes = torch.tensor([[[56.0, 60]]]), torch.tensor([3])
    _, centres, edges, same = pipeline("keypoints", "keypoints_edge", "class")(batch(1), points, points + 0.5, classes)
    assert not torch.equal(centres, points) and torch.allclose(edges, centres + 0.5) and torch.equal(same, classes)


def test_skipped_rows_stay_and_lists_of_masks_follow_their_images():
    images = batch(12)
    masks = (images[:, :1] * 255).long()
    moved, stacked, listed = pipeline("mask", "mask", p=0.5)(images, masks, list(masks))
    changed = (moved != images).flatten(1).any(1)
    assert 0 < changed.sum() < 12 and torch.equal((stacked != masks).flatten(1).any(1), changed)
    assert torch.equal(torch.cat(listed).view_as(stacked), stacked)


@pytest.mark.parametrize("same", [False, True])
def test_same_on_batch(same):
    first, second = pipeline(same_on_batch=same)(batch(2))
    assert torch.allclose(first, second, atol=1e-3) == same


def test_params_replay_the_warp_on_other_inputs():
    augment, points = pipeline("keypoints"), torch.full((2, 1, 2), 56.0)
    images, moved = augment(batch(2), points)
    params = augment._params
    augment(batch(2), points)
    assert torch.equal(augment(batch(2), points, params=params)[0], images)
    assert torch.equal(augment(points, params=params, data_keys=["keypoints"]), moved)
    with pytest.raises(NotImplementedError, match="no inverse"):
        augment.inverse(images, moved)


def test_gradients_reach_the_image():
    images = batch(2).requires_grad_()
    pipeline()(images).sum().backward()
    assert images.grad.mean() == pytest.approx(1, abs=1e-3) and images.grad.std() > 0.001


def test_a_clip_gets_one_warp_even_if_its_frames_differ():
    clips = torch.stack([batch(2).roll(shift, -1) for shift in (0, 3, 6)], 1)
    video = K.VideoSequential(LatentLinearAugment(p=1, steps=4))
    _, points = K.AugmentationSequential(video, data_keys=["input", "keypoints"])(clips, torch.full((2, 3, 1, 2), 56.0))
    assert (points == points[:, :1]).all() and not torch.equal(points[0], points[1])


def test_a_batch_on_an_accelerator_is_never_read_by_the_host():
    images = torch.empty(4, 3, 64, 64, device="meta")
    assert LatentLinearAugment(p=1).to("meta")(images).shape == images.shape
