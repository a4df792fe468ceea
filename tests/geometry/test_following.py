from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from latent_augment.fast import opencv
from latent_augment.functional import Warp, warp_boxes, warp_images, warp_masks, warp_points, warp_rotated_boxes
from latent_augment.geometry import points, sampling


def random_warp(windows, seed=0, knots=6, cells=32):
    """Fields scaled to the very limit of what a model may give: their least stretch is 0.2."""
    windows = torch.tensor(windows, dtype=torch.float32)
    noise = torch.randn(windows[..., 0].numel(), 2, knots, knots, generator=torch.Generator().manual_seed(seed))
    fields = F.interpolate(noise, cells, mode="bicubic") * torch.hann_window(cells, periodic=False).sqrt()
    fields = fields * torch.hann_window(cells, periodic=False).sqrt()[:, None]
    fields = F.pad(fields[..., 1:-1, 1:-1], (1, 1, 1, 1))
    dx, dy = fields.diff(dim=3) * cells, fields.diff(dim=2) * cells
    ends = (slice(1, None), slice(None, -1))
    jacobians = torch.stack([torch.stack([dx[..., i, :], dy[..., j]], 2) for i in ends for j in ends], 1)
    jacobians = jacobians.permute(0, 1, 4, 5, 2, 3)
    least = torch.linalg.eigvalsh((jacobians + jacobians.mT) / 2).flatten(1).amin(1)
    return Warp(windows, (fields * (-0.8 / least)[:, None, None, None]).unflatten(0, windows.shape[:2]))


def sources(points, warp):
    """Where (B, N, 2) output points come from, by the definition, in float64."""
    points = points.double() + 0.5
    for window, field in zip(warp.windows.double().unbind(1), warp.fields.double().unbind(1), strict=True):
        corner, side = window[:, None, :2], window[:, None, 2:]
        grid = (points - corner) / side.clamp(min=1) * 2 - 1
        points = points + side * F.grid_sample(field, grid[:, None], align_corners=False)[:, :, 0].mT
    return points - 0.5


def coordinates(height, width):
    return torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"))[None].float()


windows = st.lists(st.tuples(st.integers(-60, 80), st.integers(-60, 80), st.integers(0, 150)), min_size=1, max_size=3)


@pytest.fixture(params=["opencv", "torch"])
def backend(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(opencv, "load_opencv", lambda: None)
    else:
        pytest.importorskip("cv2")


@pytest.mark.parametrize("knots", [2, 4, 8, 32])
def test_points_are_solved_exactly_at_4000_px(knots):
    warp = random_warp([[[-2000, -2000, 8000], [500, 900, 2500]]] * 4, seed=knots, knots=knots)
    targets = torch.rand(4, 2000, 2, generator=torch.Generator().manual_seed(0)).double() * 4000
    assert (warp_points(sources(targets, warp), warp) - targets).abs().max() < 0.05


@pytest.mark.parametrize("knots", [2, 3, 5])
@pytest.mark.parametrize("slots", [2, 3, 4])
def test_points_follow_a_small_window_inside_large_ones(knots, slots):
    nested = [[85, 85, 30], [-400, -400, 900], [60, 60, 80], [-300, -500, 1000]][:slots]
    warp = random_warp([nested] * 60, seed=knots, knots=knots)
    targets = torch.rand(60, 300, 2, generator=torch.Generator().manual_seed(0)).double() * 30 + 85
    assert (warp_points(sources(targets, warp), warp) - targets).abs().max() < 0.05


def test_many_points_are_solved_in_runs_of_a_bounded_size(monkeypatch):
    warp, sizes, solve = random_warp([[[0, 0, 90], [20, 30, 60]]] * 3), [], points._solve
    targets = torch.rand(3, 25, 2, generator=torch.Generator().manual_seed(0)).double() * 90
    monkeypatch.setattr(points, "_AT_ONCE", 60)
    monkeypatch.setattr(points, "_solve", lambda *given: sizes.append(given[0].shape[2]) or solve(*given))
    assert (warp_points(sources(targets, warp), warp) - targets).abs().max() < 0.05
    assert sizes == [10, 10, 5]


@given(windows, st.integers(1, 100), st.integers(1, 100))
def test_pixels_come_from_their_mirrored_sources(backend, windows, height, width):
    warp, grid = random_warp([windows]), coordinates(height, width)
    size = torch.tensor([width, height])
    folded = (sources(grid.flatten(2).mT, warp) + 0.5) % (2 * size)
    expected = torch.minimum((torch.minimum(folded, 2 * size - folded) - 0.5).clamp(min=0), size - 1)
    assert (warp_images(grid, warp).flatten(2).mT - expected).abs().max() < 0.02  # OpenCV 4 works in 32nds.
    assert (warp_masks(grid.long(), warp).flatten(2).mT - expected).abs().max() < 0.501


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float16", "bfloat16", "float32", "float64"])
def test_the_cpu_path_matches_the_batched_reference(backend, dtype, memory_format, channels):
    warp = random_warp([[[-20, -10, 60], [55, 30, 40]], [[0, 0, 0], [0, 0, 0]], [[5, 5, 40], [20, 20, 40]]])
    images = F.interpolate(torch.rand(3, channels, 8, 10), (64, 80), mode="bilinear") * 200
    images = images.to(getattr(torch, dtype), memory_format=memory_format)
    output = warp_images(images, warp)
    assert output.dtype == images.dtype
    assert (output.double() - sampling.resample(images, warp, nearest=False).double()).abs().max() <= 1
    assert torch.equal(output[1].double(), images[1].double())


@pytest.mark.parametrize("gradient", [False, True])
def test_pixels_outside_the_windows_stay_bit_for_bit(backend, gradient):
    images = torch.randn(1, 3, 50, 70)
    images[..., ::7, ::5] = torch.nan
    output = warp_images(images.requires_grad_(gradient), random_warp([[[10, 10, 20], [20, 20, 20]]]))
    changed = (output.detach().view(torch.int32) != images.detach().view(torch.int32))[0].any(0)
    assert changed.any()
    changed[10:30, 10:30] = changed[20:40, 20:40] = False
    assert not changed.any()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "bfloat16", "float64"])
def test_masks_keep_their_bits(backend, dtype):
    dtype, warp = getattr(torch, dtype), random_warp([[[-5, -5, 50]]])
    index = torch.arange(40 * 40).view(1, 40, 40)
    bits = torch.randint(2 if dtype == torch.bool else 256, (1600, dtype.itemsize), dtype=torch.uint8)
    output = warp_masks(bits.view(dtype).view(1, 40, 40), warp)
    assert torch.equal(output.reshape(1600, 1).view(torch.uint8), bits[warp_masks(index, warp).flatten()])


@given(windows, st.integers(0, 99))
def test_boxes_are_tight_around_what_they_held(windows, seed):
    warp, box = random_warp([windows], seed), torch.tensor([[[20.0, 25, 70, 60]]])
    held = coordinates(141, 201).flatten(2).mT / 4 + box[..., :2] - 0.5
    expected = torch.cat(warp_points(held, warp).aminmax(dim=1), -1) + 0.5
    assert (warp_boxes(box, warp) - expected).abs().max() < 0.5


def test_a_small_object_on_the_edge_of_a_large_box_moves_the_edge():
    warp, box = random_warp([[[2011, 80, 40]]], seed=1), torch.tensor([[[0.0, 100, 4000, 3000]]])
    edge = torch.stack([torch.linspace(2000, 2060, 600), torch.full((600,), 100.0)], -1)[None]
    top = warp_points(edge - 0.5, warp)[..., 1].min() + 0.5
    assert top < 99.5
    assert abs(warp_boxes(box, warp)[0, 0, 1] - top) < 0.1


def test_a_rotated_box_turns_with_what_it_holds():
    angle = 0.1
    turn = torch.tensor([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).float()
    cells = (coordinates(32, 32)[0] + 0.5) / 32 - 0.5
    field = torch.einsum("ij,jyx->iyx", turn - torch.eye(2), cells)
    warp = Warp(torch.tensor([[[0.0, 0, 200]]]), F.pad(field[:, 1:-1, 1:-1], (1, 1, 1, 1))[None, None])
    corners = torch.tensor([[[[80.0, 70], [120, 100], [105, 120], [65, 90]]]])
    assert torch.allclose(warp_rotated_boxes(corners, warp), (corners - 100) @ turn + 100, atol=0.01)


def test_labels_that_hold_nothing_stay_as_they_are():
    warp, nan = random_warp([[[-20, -20, 100]]]), torch.nan
    boxes = torch.tensor([[[0, 0, 0, 0], [9, 5, 9, 30], [30, 30, 9, 9], [nan, 1, 20, 20], [500.1, 500.2, 600, 600]]])
    points = torch.tensor([[[nan, 20], [torch.inf, 3], [900.3, 1e9]]])
    torch.testing.assert_close(warp_boxes(boxes, warp), boxes, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(warp_points(points, warp), points, rtol=0, atol=0, equal_nan=True)


def test_gradients_reach_the_pixels():
    warp = random_warp([[[-2, -2, 10]], [[0, 0, 0]]])
    images = torch.rand(2, 1, 6, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: warp_images(x, Warp(warp.windows, warp.fields, (0,))), images)


def test_a_picture_wider_than_opencv_allows():
    warp, grid = random_warp([[[-100, -20000, 40100]]]), coordinates(3, 40000)
    expected = sources(grid.flatten(2).mT, warp)[..., 0].clamp(0, 39999)
    inside = (expected > 0) & (expected < 39999)
    assert (warp_images(grid, warp)[:, 0].flatten(1) - expected)[inside].abs().max() < 0.05


def test_the_batched_path_never_reads_from_the_device():
    """A meta tensor has no values, so any synchronisation raises."""
    warp = Warp(torch.empty(4, 3, 3, device="meta"), torch.empty(4, 3, 2, 32, 32, device="meta"), (0, 2))
    for follow, shape in [
        (warp_images, (4, 3, 20, 30)),
        (warp_masks, (4, 20, 30)),
        (warp_points, (4, 5, 2)),
        (warp_boxes, (4, 5, 4)),
        (warp_rotated_boxes, (4, 5, 4, 2)),
    ]:
        assert follow(torch.empty(shape, device="meta"), warp).shape == shape


def test_missing_points_stay_and_their_neighbours_move():
    points = torch.tensor([[[0.0, 0], [-1, -1], [0, 1], [1, 1], [-1, 0]]])
    moved = warp_points(points, random_warp([[[-50, -50, 100]]]))
    assert (moved != points).any(-1).tolist() == [[False, False, True, True, True]]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int64"])
def test_integer_labels_never_wrap_around(dtype):
    dtype, warp = getattr(torch, dtype), random_warp([[[-100, -100, 200], [27, 27, 200], [155, 155, 200]]])
    limits = max(torch.iinfo(dtype).min, -999), min(torch.iinfo(dtype).max, 999)
    corners = torch.cartesian_prod(*[torch.tensor([1.0, 2, 126, 127, 254, 255]).clamp(*limits)] * 2)[None]
    for follow, labels in ((warp_points, corners), (warp_boxes, torch.cat([corners - 1, corners], -1))):
        expected = follow(labels, warp).round().clamp(*limits)
        assert torch.equal(follow(labels.to(dtype), warp).float(), expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_box_holds_what_is_mirrored_into_its_mask(seed):
    warp = replace(random_warp([[[-90, -70, 200], [40, 50, 160]]], seed, knots=4), size=(120, 112))
    boxes = torch.tensor([[0, 20, 40, 60], [3, 2, 30, 30], [2, 40, 5, 50], [70, 90, 112, 118], [50, 0, 60, 120]])
    masks = torch.zeros(1, len(boxes), 120, 112, dtype=torch.bool)
    for mask, (x1, y1, x2, y2) in zip(masks[0], boxes, strict=True):
        mask[y1:y2, x1:x2] = True
    for mask, box in zip(warp_masks(masks, warp)[0], warp_boxes(boxes[None].float(), warp)[0], strict=True):
        if len(held := mask.nonzero().flip(1) + 0.5):
            assert (held.amin(0) > box[:2] - 0.6).all() and (held.amax(0) < box[2:] + 0.6).all()


def test_a_box_reaches_the_border_once_the_motion_mirrors_it_there():
    bump = torch.hann_window(32, periodic=False)
    fields = torch.stack([-0.1 * bump * bump[:, None], torch.zeros(32, 32)])[None, None]  # 10 px at the border
    warp = Warp(torch.tensor([[[-50.0, 0, 100]]]), fields, size=(100, 100))
    near, far = (warp_boxes(torch.tensor([[[gap, 40.0, 30, 60]]]), warp)[0, 0, 0] for gap in (8, 11))
    assert near == 0 and far > 11


def test_a_box_at_the_border_does_not_grow_where_nothing_is_mirrored():
    warp, box = random_warp([[[20, 20, 80]]]), torch.tensor([[[0.0, 30, 60, 120]]])
    assert torch.equal(warp_boxes(box, replace(warp, size=(120, 112))), warp_boxes(box, warp))


def crowd(count):
    """Windows of 40 px that overlap their neighbours, in rows of ten."""
    return random_warp([[[30 * (n % 10), 30 * (n // 10), 40] for n in range(count)]], cells=8, knots=3)


def test_points_and_pixels_follow_a_crowd_of_windows():
    warp, grid = crowd(30), coordinates(100, 310)
    targets = grid.flatten(2).mT.double()
    assert (warp_images(grid, warp).flatten(2).mT - sources(targets, warp).clamp(min=0)).abs().max() < 0.6
    assert (warp_points(sources(targets, warp)[:, 1:], warp) - targets[:, 1:]).abs().max() < 0.05


def test_the_work_for_boxes_grows_with_the_windows_that_each_touches(monkeypatch):
    solved, solve = [], points._solve
    monkeypatch.setattr(points, "_solve", lambda *given: solved.append(given[0].shape[2]) or solve(*given))

    def work(count):
        solved.clear()
        warp = crowd(count)
        warp_boxes(torch.cat([warp.windows[..., :2] + 5, warp.windows[..., :2] + 35], -1), warp)
        return sum(solved)

    assert work(160) < 4.5 * work(40)


@pytest.mark.parametrize(
    ("follow", "values"), [(warp_boxes, [[0.2, 0.2, 0.8, 1]]), (warp_points, [[-0.5, 0], [0.4, 0]])]
)
def test_shares_of_the_picture_are_not_taken_for_pixels(follow, values):
    with pytest.raises(ValueError, match="in pixels"):
        follow(torch.tensor([values]), replace(random_warp([[[0, 0, 50]]]), size=(50, 50)))


def test_a_sliver_in_the_corner_pixel_is_no_share():
    sliver = torch.tensor([[[0, 0, 0.4, 0.7]]])
    assert torch.equal(warp_boxes(sliver, replace(random_warp([[[9, 9, 40]]]), size=(50, 50))), sliver)
