"""A face that crosses the picture keeps one motion in every frame."""

import albumentations as A
import kornia.augmentation as K
import pytest
import torch
from torchvision import tv_tensors
from transforms.hosts import portrait_tensor

from latent_augment import AugmentedLoader, LatentLinearAugment
from latent_augment.geometry.windows import follow_objects, key_frames
from latent_augment.transforms import kornia

SIZE, LEFTS = (120, 400), torch.arange(7) * 48
MOVE = {"p": 1, "steps": 4, "motions": ["turn-left"]}


def crossing(lefts=LEFTS):
    """The clip, and in each frame the face's mask, box and nose."""
    clip, masks = torch.full((len(lefts), 3, *SIZE), 128, dtype=torch.uint8), torch.zeros(len(lefts), *SIZE).byte()
    for frame, mask, left in zip(clip, masks, lefts, strict=True):
        frame[..., left : left + 112], mask[35:80, left + 35 : left + 75] = portrait_tensor(), 1
    offsets = lefts[:, None] * torch.tensor([1.0, 0])
    return clip, masks, torch.tensor([35, 35, 75, 80]) + offsets.repeat(1, 2), torch.tensor([55, 58]) + offsets


def through_torchvision(clip, masks, boxes, noses, **settings):
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=SIZE)
    labels = tv_tensors.Mask(masks), boxes, tv_tensors.KeyPoints(noses, canvas_size=SIZE)
    return LatentLinearAugment(**MOVE | settings)(tv_tensors.Video(clip), *labels)


def through_loader(*items, **settings):
    loader = AugmentedLoader([], ["image", "mask", "boxes", "keypoints"], **MOVE | settings)
    return [item[0] for item in loader.augment([item[None] for item in items])]


@pytest.mark.parametrize("region", ["auto", "boxes"])
@pytest.mark.parametrize("host", [through_torchvision, through_loader])
def test_the_window_follows_the_face_and_labels_follow_their_frames(host, region):
    torch.manual_seed(0)
    before = crossing()
    clip, masks, boxes, noses = host(*before, region=region)
    assert (clip != before[0]).flatten(1).float().mean(1).min() > 0.05
    shifts = noses - before[3]
    assert shifts[:, 0].max() < -2 and (shifts - shifts[3]).abs().max() < 0.2 * shifts[3].norm()
    for mask, box in zip(masks, boxes, strict=True):
        held = mask.nonzero().flip(1)
        assert (torch.cat([held.amin(0), held.amax(0) + 1]) - box).abs().max() <= 1


def test_albumentations_and_kornia_follow_it_too():
    clip = crossing()[0]
    frames = A.Compose([LatentLinearAugment(**MOVE)])(images=clip.permute(0, 2, 3, 1).numpy())["images"]
    video = K.VideoSequential(kornia.LatentLinearAugment(**MOVE))(clip[None].float())[0].round()
    for moved in (torch.from_numpy(frames).permute(0, 3, 1, 2), video):
        assert (moved != clip).flatten(1).float().mean(1).min() > 0.05


@pytest.mark.skipif(not hasattr(A.DualTransform, "sample_parameters"), reason="needs AlbumentationsX")
def test_frame_annotations_follow_their_own_frames():
    clip, masks, boxes, noses = (item.numpy() for item in crossing())
    formats = {"bbox_params": A.BboxParams("pascal_voc"), "keypoint_params": A.KeypointParams("xy")}
    pipeline = A.Compose([LatentLinearAugment(**MOVE)], frame_binding=["images", "frame_annotations"], **formats)
    given = [{"bboxes": boxes[[t]], "keypoints": noses[[t]], "masks": masks[[t, t]]} for t in range(len(clip))]
    moved = pipeline(images=clip.transpose(0, 2, 3, 1), frame_annotations=given)["frame_annotations"]
    for frame, nose in zip(moved, noses, strict=True):
        assert frame["keypoints"][0, 0] < nose[0] - 2
        assert abs(frame["masks"][1].nonzero()[1].min() - frame["bboxes"][0, 0]) <= 1


def test_a_label_for_the_whole_clip_follows_only_an_object_that_stays():
    clip, masks, boxes, noses = crossing(torch.tensor([100, 101, 99, 102]))
    assert through_torchvision(clip, masks[0], boxes[:1], noses[:1])[3][0, 0] < noses[0, 0] - 2
    clip, masks, boxes, noses = crossing()
    with pytest.raises(ValueError, match="an entry for each of the 7 frames"):
        through_torchvision(clip, masks, boxes, noses[:1])


def test_objects_keep_their_slots_through_swaps_and_misses():
    first = torch.tensor([[20.0 * t, 0, 100] for t in range(7)])
    second = torch.tensor([[400.0, 30 * t, 80] for t in range(7)])
    found = torch.stack([first, second], 1)
    found[1::2] = found[1::2].flip(1)
    found[5, 1], found[6, 1], found[0] = 0, 0, 0
    keys = key_frames(found[None])
    assert (keys.item(), key_frames(found[None, 3:]).item()) == (3, 1)
    assert torch.equal(follow_objects(found[None], keys)[0], torch.stack([second, first], 1))
