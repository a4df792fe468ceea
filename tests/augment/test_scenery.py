"""Scenery stands still, or is replaced, and no label becomes false."""

import json
import pickle
from dataclasses import replace

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

from latent_augment import AugmentedLoader, LatentLinearAugment
from latent_augment.augment import backdrops
from latent_augment.errors import FootageError, MotionError, WeightsError
from latent_augment.evaluation.preview import PORTRAIT
from latent_augment.files.folders import STOCK_SCENERY
from latent_augment.functional import Augmenter, warp_images, warp_masks, warp_points
from latent_augment.model.file import build_model, save_model
from latent_augment.model.loading import read_model
from latent_augment.transforms import kornia

IMAGE = pil_to_tensor(Image.open(PORTRAIT))[:, :256, 60:400].contiguous()
SIZE = tuple(IMAGE.shape[1:])
FACE, CORNER = np.s_[..., 90:170, 135:195], np.s_[..., :40, -60:]


def swapped(images=IMAGE[None], draw=(1,), labels=(), **settings):
    augmenter = Augmenter(**{"steps": 0, "scenery": 1} | settings)
    return warp_images(images, augmenter.warp(images, draw, **dict(labels)))


def changed(result, original=IMAGE):
    return (result != original).any(-3)


def with_heads(path, *heads):
    faces = read_model("faces")
    model = build_model(faces.config.with_heads(heads))
    model.load_state_dict(faces.state_dict(), strict=False)
    if "motion" in heads:
        model.operators, model.motions, model.default_motions = faces.operators, faces.motions, faces.default_motions
    save_model(model, path)
    return path


def test_the_person_stays_and_the_rest_is_new_for_each_seed():
    first, second, again, skipped = swapped(IMAGE.expand(4, -1, -1, -1), [1, 2, 1, None])
    assert not changed(first)[FACE].any() and changed(first)[CORNER].float().mean() > 0.95
    assert changed(first, second)[CORNER].float().mean() > 0.95
    assert torch.equal(first, again) and torch.equal(skipped, IMAGE)


def test_the_chance_is_its_own_and_leaves_the_motion_alone():
    images = IMAGE[:, ::2, ::2].expand(60, -1, -1, -1)
    plain, warp = (Augmenter(scenery=q).warp(images, range(60)) for q in (0, 0.3))
    assert 9 <= len(warp.scenery.rows) <= 28 and torch.equal(plain.fields, warp.fields) and plain.scenery is None


def test_scenery_inside_the_window_stands_still():
    ids = torch.arange(IMAGE[0].numel()).view(1, *SIZE)
    warp = Augmenter(steps=6, motions=["turn-left"]).warp(IMAGE[None], [1])
    left, top, side = warp.windows[0, 0].int().tolist()
    moved = (warp_masks(ids, warp) != ids)[0]
    beside_the_head = moved[top + side // 8 : top + side // 2, left + side - side // 8 : left + side]
    assert moved[FACE].float().mean() > 0.9 and beside_the_head.numel() > 500 and not beside_the_head.any()


@pytest.mark.parametrize("dtype", [torch.uint16, torch.int64, torch.float16, torch.float32, torch.float64])
def test_it_takes_the_pictures_dtype_and_range(dtype):
    gain, shift = (torch.tensor(row)[:, None, None] for row in ([3, 3, 3], [10, 500, 0]))
    image = (IMAGE * gain + shift).to(dtype)
    result = swapped(image[None])
    assert result.dtype == dtype and torch.equal(result[0][FACE].double(), image[FACE].double())
    assert ((result.double() - shift) / gain - swapped()).abs().mean() < 0.5


@pytest.mark.parametrize("channels", [[1], [1, 1, 1], [0, 1, 2], [0, 1, 2, 0]])
def test_opencv_mixes_as_torch_does(channels, monkeypatch):
    clips = torch.stack([IMAGE[channels] // 2 + shift for shift in (0, 9, 50, 59)]).unflatten(0, (2, 2))
    scenery = Augmenter(steps=0, scenery=1).warp(clips, [1, 2]).scenery
    quick = scenery(clips)
    monkeypatch.setattr("latent_augment.fast.opencv.can_blend", lambda _: False)
    assert (quick.int() - scenery(clips)).abs().max() <= 1 and changed(quick, clips).any()


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (70, 1), (3, 3), (90, 700)])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_the_memory_layout_does_not_change_the_scenery(size, channels):
    planar = torch.randint(256, (2, channels, *size), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    augmenter = Augmenter(1, 0, region="full", scenery=1)
    first, second = (
        warp_images(images, augmenter.warp(images, [3, 4])).int()
        for images in (planar, planar.contiguous(memory_format=torch.channels_last))
    )
    assert (first - second).abs().max() <= 2


def test_grey_stays_grey_and_alpha_stays():
    grey = IMAGE[None, 1:2]
    assert changed(swapped(grey), grey).any() and not swapped(grey.expand(-1, 3, -1, -1)).diff(dim=1).any()
    assert torch.equal(swapped(torch.cat([IMAGE[None], grey], 1)), torch.cat([swapped(), grey], 1))


def test_a_picture_without_the_object_is_unchanged():
    ramp = torch.linspace(0, 1, 100).expand(3, 100, -1)
    assert torch.equal(swapped(ramp[None])[0], ramp)
    both = torch.stack([IMAGE, torch.linspace(0, 255, SIZE[1]).byte().expand_as(IMAGE)])
    assert changed(swapped(both, [1, 2]), both).any((1, 2)).tolist() == [True, False]


def test_a_clip_gets_one_scenery():
    clip = torch.stack([IMAGE.roll(n, 2) for n in (0, 2, 4)])
    frames = swapped(clip[None])[0][CORNER]
    assert changed(frames[0], IMAGE[CORNER]).any() and (frames == frames[0]).float().mean() > 0.99


def through_torchvision(mask, boxes, points, **settings):
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=SIZE)
    labels = tv_tensors.Mask(mask), boxes, tv_tensors.KeyPoints(points, canvas_size=SIZE)
    return LatentLinearAugment(p=1, **settings)(IMAGE, *labels)[0]


def through_albumentations(mask, boxes, points, **settings):
    hosts = {"bbox_params": A.BboxParams("pascal_voc", []), "keypoint_params": A.KeypointParams("xy")}
    labels = {"mask": mask.numpy(), "bboxes": boxes.numpy(), "keypoints": points.numpy()}
    result = A.Compose([LatentLinearAugment(p=1, **settings)], **hosts)(image=IMAGE.permute(1, 2, 0).numpy(), **labels)
    return torch.from_numpy(result["image"]).permute(2, 0, 1)


def through_the_loader(mask, boxes, points, **settings):
    loader = AugmentedLoader([], ["image", "mask", "boxes", "keypoints"], p=1, **settings)
    return loader.augment([IMAGE[None], mask[None], [boxes], points[None]])[0][0]


HOSTS = pytest.mark.parametrize("host", [through_torchvision, through_albumentations, through_the_loader])


@HOSTS
def test_whatever_a_label_marks_is_kept(host):
    mask, points = torch.zeros(SIZE, dtype=torch.uint8), torch.tensor([[300.0, 20]])
    mask[10:30, 10:30] = 7
    boxes = torch.tensor([[290.0, 60, 330, 100], [105, 0, 240, 190]])
    result = changed(host(mask, boxes, points, steps=0, scenery=1))
    assert not (result[10:30, 10:30].any() or result[60:100, 290:330].any() or result[18:23, 298:303].any())
    assert result[40:55, 290:330].float().mean() > 0.9
    assert result[:10, 228:240].float().mean() > 0.9, "a corner of the head's box"
    assert not changed(host(mask + 1, boxes, points, steps=0, scenery=1)).any()


@HOSTS
def test_a_mask_gives_the_objects_and_their_outlines(host):
    mask, boxes, points = torch.zeros(SIZE, dtype=torch.uint8), torch.tensor([[2.0, 2, 4, 4]]), torch.tensor([[3.0, 3]])
    mask[150:230, 10:70] = mask[20:90, 260:330] = 1
    moved = changed(host(mask, boxes, points, steps=6, region="mask"))
    assert moved[150:230, 10:70].float().mean() > 0.3 and moved[20:90, 260:330].float().mean() > 0.3
    moved[140:240, :80] = moved[10:100, 250:] = False
    assert not moved.any()
    new = changed(host(mask, boxes, points, steps=0, scenery=1, region="mask"))
    assert not new[mask > 0].any() and new[FACE].float().mean() > 0.9
    assert not changed(host(0 * mask, boxes, points, scenery=1, region="mask")).any()


def test_a_mask_of_the_whole_person_still_moves_the_face_as_a_face():
    mask = torch.zeros(1, *SIZE)
    mask[:, 10:, 40:300] = 1
    assert torch.equal(*(Augmenter(region=r).warp(IMAGE[None], [1], masks=mask).windows for r in ("mask", "auto")))


def test_a_mask_in_three_equal_channels_moves_its_object_once():
    mask, augmenter = torch.zeros(1, 3, *SIZE), Augmenter(region="mask")
    mask[..., 150:230, 10:70] = 255
    grey, colour = (augmenter.warp(IMAGE[None], [1], masks=planes) for planes in (mask[:, 0], mask))
    assert (warp_images(IMAGE[None], grey).int() - warp_images(IMAGE[None], colour)).abs().max() <= 1


def test_what_cannot_be_kept_true_is_refused():
    transform, array = LatentLinearAugment(p=0, scenery=1), IMAGE.permute(1, 2, 0).numpy()
    pair = A.Compose([LatentLinearAugment(p=1, scenery=1)], additional_targets={"depth": "image"})
    warp = Augmenter(scenery=1).warp(IMAGE[None], [1])
    for call in (
        lambda: transform(tv_tensors.Image(IMAGE), tv_tensors.Image(IMAGE[:1])),
        lambda: transform(to_pil_image(IMAGE), to_pil_image(IMAGE[:1])),
        lambda: pair(image=array, depth=array[..., :1]),
        lambda: AugmentedLoader([], ["image", "image"], scenery=1),
        lambda: warp_images(IMAGE[None, :1], warp),
    ):
        with pytest.raises(ValueError, match="depth map"):
            call()
    with pytest.raises(ValueError, match=r"points=\.\.\."):
        warp_points(torch.full((1, 1, 2), 9.0), warp)
    with pytest.raises(ValueError, match="AugmentedLoader"):
        pipeline = K.AugmentationSequential(kornia.LatentLinearAugment(p=1, scenery=1), data_keys=["input", "mask"])
        pipeline(IMAGE[None] / 255, torch.ones(1, 1, *SIZE))
    with pytest.raises(ValueError, match="needs a mask"):
        LatentLinearAugment(p=1, region="mask")(IMAGE)
    with pytest.raises(TypeError, match="convert"):
        transform(to_pil_image(IMAGE).convert("P"))


def test_replays_repeat_the_scenery():
    array = IMAGE.permute(1, 2, 0).numpy()
    first = A.ReplayCompose([LatentLinearAugment(p=1, scenery=1)])(image=array)
    again = A.ReplayCompose.replay(json.loads(json.dumps(first["replay"])), image=array)
    assert np.array_equal(first["image"], again["image"]) and (first["image"][:40, -60:] != array[:40, -60:]).any()
    step, images = kornia.LatentLinearAugment(p=1, scenery=1), (IMAGE[None] / 255).requires_grad_()
    result = step(images)
    assert torch.equal(result, step(images, params=step._params))
    (gradient,) = torch.autograd.grad(result.sum(), images)
    assert gradient[FACE].any() and not gradient[CORNER].any()


def test_a_folder_is_read_lazily_and_within_bounds(tmp_path):
    for n in range(backdrops.KEPT_PICTURES + 20):
        Image.new("RGB", (9, 7), (0, 255, 0)).save(tmp_path / f"{n}.png")
    backdrops._read.cache_clear()
    augmenter = pickle.loads(pickle.dumps(Augmenter(steps=0, scenery=1, backgrounds=tmp_path)))
    red, green, blue = warp_images(IMAGE[None], augmenter.warp(IMAGE[None], [1]))[0, :, 0, -1]
    assert max(red, blue) < 20 < 235 < green and backdrops._read.cache_info().misses == 1
    for seed in range(200):
        augmenter.backdrops.draw(seed, (4, 4), IMAGE.device)
    assert backdrops._read.cache_info().currsize == backdrops.KEPT_PICTURES


def test_bad_backgrounds_are_named(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        Augmenter(backgrounds=tmp_path / "nowhere")
    with pytest.raises(FootageError, match="holds no pictures"):
        swapped(backgrounds=tmp_path)
    (tmp_path / "torn.jpg").write_bytes(b"no picture")
    with pytest.raises(FootageError, match=r"torn\.jpg"):
        swapped(backgrounds=tmp_path)


def test_the_stock_photos_are_small():
    assert 1e5 < sum(file.stat().st_size for file in STOCK_SCENERY.iterdir()) < 2e6


def test_a_model_says_what_it_lacks(tmp_path):
    with pytest.raises(WeightsError, match="train-outline"):
        swapped(weights=with_heads(tmp_path / "old", "locator", "motion"))
    photos = Augmenter(weights=with_heads(tmp_path / "photos", "locator", "outline"), scenery=1)
    assert torch.equal(warp_images(IMAGE[None], photos.warp(IMAGE[None], [1])), swapped())
    with pytest.raises(MotionError, match="has not learnt from video"):
        replace(photos, steps=2).warp(IMAGE[None], [1])
    with pytest.warns(UserWarning, match="changes nothing"):
        assert not replace(photos, scenery=0).warp(IMAGE[None], [1]).windows.numel()
