"""What every adapter promises."""

import albumentations as A
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from transforms.hosts import HOSTS, portrait_tensor, sample, through_core

from latent_augment.augment import augmenter
from latent_augment.config import MAX_STEPS

MOVE = {"p": 1, "steps": 4}


@pytest.fixture(params=HOSTS)
def host(request):
    return HOSTS[request.param]


@pytest.fixture
def one_draw(monkeypatch):
    monkeypatch.setattr(augmenter, "flip_coins", lambda entropy, p, stream: [7 for _ in entropy])


def assert_same(a, b, atol=1e-4):
    for x, y in zip(a, b, strict=True):
        torch.testing.assert_close(x, y, rtol=0, atol=atol if x.is_floating_point() else 0)


@given(seed=st.integers(0, 1000))
def test_image_mask_boxes_and_keypoints_follow_one_warp(host, seed):
    before = sample()
    after = host(before, seed, **MOVE)
    width = before.mask.shape[1]
    assert (after.points - before.points).norm(dim=1).max() > 0.2
    nearest = before.image.flatten(1)[:, after.mask.long()]
    assert (after.image.float() - nearest).abs().mean() < 5
    origins = torch.stack([after.mask % width, after.mask // width]).float()
    at = (after.points + 0.5) / torch.tensor(after.mask.shape[::-1]) * 2 - 1
    traced = F.grid_sample(origins[None], at[None, None], align_corners=False)[0, :, 0].T
    assert (traced - before.points).abs().max() < 0.6
    x1, y1, x2, y2 = before.boxes[0]
    held = ((origins[0] >= x1) & (origins[0] < x2) & (origins[1] >= y1) & (origins[1] < y2)).nonzero().flip(1)
    assert (torch.cat([held.amin(0), held.amax(0) + 1]) - after.boxes[0]).abs().max() <= 1


def test_the_same_draw_gives_the_same_result_in_every_host(host, one_draw):
    before = sample(portrait_tensor() / 255)
    assert_same(host(before, **MOVE), through_core(before, **MOVE))


@pytest.mark.parametrize("settings", [{"p": 0}, {"p": 1, "steps": 0}, {"p": 1, "steps": (0, 0)}])
def test_no_motion_returns_the_input_and_loads_nothing(host, settings):
    assert_same(host(sample(), weights="no-such-file", **settings), sample(), atol=1e-5)


def test_a_seed_repeats_and_another_differs(host):
    assert_same(host(sample(), 1, **MOVE), host(sample(), 1, **MOVE), atol=0)
    assert not torch.equal(host(sample(), 1, **MOVE).image, host(sample(), 2, **MOVE).image)


def test_the_input_is_not_modified(host):
    before = sample()
    host(before, **MOVE)
    assert_same(before, sample(), atol=0)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: (x.int() * 257).to(torch.uint16),
        lambda x: (x / 255).half(),
        lambda x: (x / 255).bfloat16(),
        lambda x: x.float(),
        lambda x: (x.double() / 255 - 0.45) / 0.225,
        lambda x: x.flip(0),
        lambda x: torch.cat([x, x[:1]]),
        lambda x: x.float().mean(0, keepdim=True).byte(),
        lambda x: x.repeat_interleave(2, 2)[..., ::2],
    ],
    ids=["uint16", "float16", "bfloat16", "0-255", "normalised", "bgr", "rgba", "grey", "strided"],
)
def test_images_move_alike_in_every_form(host, one_draw, convert, request):
    image = convert(portrait_tensor())
    if image.dtype == torch.bfloat16 and "albumentations" in request.node.name:
        pytest.skip("NumPy has no bfloat16.")
    after = host(sample(image), **MOVE)
    assert (after.image.dtype, after.image.shape) == (image.dtype, image.shape)
    assert (after.points - through_core(sample(), **MOVE).points).abs().max() < 1


@given(height=st.integers(1, 70), width=st.integers(1, 300), region=st.sampled_from(["auto", "full"]))
def test_any_size_comes_back_in_that_size(host, height, width, region):
    before = sample(torch.rand(3, height, width))
    after = host(before._replace(boxes=before.boxes[:0]), p=1, steps=MAX_STEPS, region=region)
    assert (after.image.shape, after.mask.shape, after.boxes.shape) == (before.image.shape, (height, width), (0, 4))
    assert after.image.isfinite().all() and after.points.isfinite().all()


def test_off_canvas_points_keep_their_rows(host):
    points = torch.tensor([[-500.0, 9000], [56, 60]])
    after = host(sample()._replace(points=points), **MOVE)
    assert torch.equal(after.points[0], points[0]) and after.points[1].isfinite().all()


def test_off_canvas_and_nan_points_keep_their_rows(host, request):
    if "albumentations" in request.node.name and hasattr(A.DualTransform, "sample_parameters"):
        pytest.skip("AlbumentationsX's Compose refuses NaN")
    points = torch.tensor([[torch.nan, torch.nan], [-500, 9000], [56, 60]])
    after = host(sample()._replace(points=points), **MOVE)
    assert after.points[0].isnan().all() and torch.equal(after.points[1], points[1])
    assert after.points[2].isfinite().all()


def test_a_picture_without_an_object_stays(host):
    before = sample(torch.full((3, 60, 80), 90, dtype=torch.uint8))
    assert_same(host(before, **MOVE), before)


def test_region_boxes_moves_only_what_is_near_the_boxes(host, request):
    before = sample(F.pad(portrait_tensor(), (0, 300)))._replace(boxes=torch.tensor([[30.0, 30, 80, 80]]))
    if "kornia" in request.node.name:
        with pytest.raises(ValueError, match="AugmentedLoader"):
            host(before, region="boxes")
        return
    changed = host(before, region="boxes", **MOVE).mask != before.mask
    assert changed[:, :112].any() and not changed[:, 112:].any()


def test_autocast_and_inference_mode_change_nothing(host):
    expected = host(sample(), **MOVE)
    with torch.autocast("cpu"), torch.inference_mode():
        after = host(sample(), **MOVE)
        assert torch.is_autocast_enabled("cpu") and torch.is_inference_mode_enabled()
    assert_same(after, expected)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"p": 1.5}, ValueError, "from 0 to 1"),
        ({"p": "half"}, TypeError, "p must be a number"),
        ({"steps": -1}, ValueError, "opposite motion"),
        ({"steps": MAX_STEPS + 1}, ValueError, "steps must be from 0 to"),
        ({"steps": float("nan")}, ValueError, "steps must be from 0 to"),
        ({"steps": (3, 1)}, ValueError, "Swap"),
        ({"steps": (1, 2, 3)}, TypeError, "pair"),
        ({"motions": []}, TypeError, "one or more names"),
        ({"motions": ["moonwalk"]}, ValueError, "no motion 'moonwalk'. Choose from"),
        ({"region": "face"}, ValueError, "'auto', 'full', 'boxes'"),
        ({"device": "gpu"}, ValueError, "torch device"),
        ({"weights": None}, TypeError, "shipped name"),
    ],
)
def test_bad_settings_name_the_fix(host, settings, error, message):
    with pytest.raises(error, match=message):
        host(sample(), **{"p": 1} | settings)


def test_a_wrong_channel_count_names_the_layout(host):
    with pytest.raises(ValueError, match="has 5 channels"):
        host(sample(torch.zeros(5, 20, 20)), **MOVE)


def test_a_model_that_draws_pixels_refuses_labels(host, paper_weights):
    with pytest.raises(TypeError, match="draws new pixels"):
        host(sample(), **MOVE, weights=paper_weights)
