import numpy as np
import pytest
import torch
from PIL import Image

from latent_augment import functional
from latent_augment.config import ModelConfig
from latent_augment.evaluation.preview import PORTRAIT
from latent_augment.model.loading import load_model, read_model
from latent_augment.model.search import find_objects
from latent_augment.stages.layers import frozen

MODEL = load_model("faces", torch.device("cpu"))
FACE = np.array([226, 118])  # its centre in the portrait


def as_batch(picture):
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None]


def head(side, reach=100):
    return Image.open(PORTRAIT).crop(np.r_[FACE - reach, FACE + reach].tolist()).resize((side, side))


def centres(boxes):
    return ((boxes[..., :2] + boxes[..., 2:]) / 2).numpy()


@pytest.mark.parametrize("side", [48, 200, 1500])
def test_a_face_is_found_at_any_size(side):
    (found,) = centres(MODEL.locate(as_batch(head(side)))[0])
    assert np.abs(found - side / 2).max() < 0.08 * side


@pytest.mark.parametrize(("side", "view"), [(120, 128), (224, 128), (240, 192)])
def test_a_small_picture_gets_a_small_search(side, view):
    sizes = []

    def look(owners, windows, size):
        sizes.append(size)
        return np.zeros((len(owners), 16, 7), np.float32)

    find_objects(torch.Size([1, 3, side, side]), look, ModelConfig(), torch.device("cpu"))
    assert sizes == [64, view]


def test_a_small_face_off_centre_is_found():
    assert np.abs(centres(MODEL.locate(as_batch(Image.open(PORTRAIT))))[0, 0] - FACE).max() < 15


@pytest.mark.parametrize("crop", [(0, 0, 130, 260), (330, 0, 512, 260), (0, 260, 512, 512)])
def test_the_rest_of_the_portrait_holds_no_face(crop):
    assert not MODEL.locate(as_batch(Image.open(PORTRAIT).crop(crop))).numel()


def test_two_faces_that_fill_the_picture_are_both_found():
    face = as_batch(head(116, reach=58))
    assert np.sort(centres(MODEL.locate(face.repeat(1, 1, 1, 2))[0])[:, 0]) == pytest.approx([58, 174], abs=12)


def test_a_small_face_beside_a_large_one_is_found():
    scene = Image.new("RGB", (860, 600), "grey")
    scene.paste(head(600, reach=75), (0, 0))
    scene.paste(head(200), (650, 200))
    assert np.sort(centres(MODEL.locate(as_batch(scene))[0])[:, 0]) == pytest.approx([300, 750], abs=30)


@pytest.mark.parametrize("degrees", [-50, 40])
def test_a_rolled_face_is_found_and_turns_about_its_own_axis(degrees):
    nose, shifts = torch.full((1, 1, 2), 100.0), []
    for picture in (head(200), head(200).rotate(degrees)):
        warp = functional.Augmenter(1, 4, motions=["turn-right"]).warp(as_batch(picture), [1])
        shifts.append(torch.view_as_complex(functional.warp_points(nose, warp) - nose).item())
    assert np.angle(shifts[0] / shifts[1], deg=True) == pytest.approx(degrees, abs=18)


def test_the_windows_are_those_around_the_boxes():
    batch = torch.cat([as_batch(Image.open(PORTRAIT)), as_batch(head(512)), torch.zeros(1, 3, 512, 512).byte()])
    assert (MODEL.windows(batch) - MODEL.windows(batch, MODEL.locate(batch))).abs().max() <= 1


def test_each_face_in_a_group_gets_its_own_motion():
    group, places = Image.new("RGB", (900, 300), "grey"), [20, 350, 680]
    for left in places:
        group.paste(head(200), (left, 50))
    noses = torch.tensor([[[left + 100.0, 160.0] for left in places]])
    warp = functional.Augmenter(1, (2, 6)).warp(as_batch(group), [5])
    shifts = (functional.warp_points(noses, warp) - noses)[0]
    assert warp.windows.shape[1] == 3
    assert shifts.norm(dim=1).min() > 1
    assert torch.pdist(shifts).min() > 0.2


def test_torch_finds_what_the_compiled_graphs_find():
    batch = torch.cat([as_batch(Image.open(PORTRAIT)), as_batch(head(512)), torch.zeros(1, 3, 512, 512).byte()] * 6)
    torch.testing.assert_close(frozen(read_model("faces")).locate(batch), MODEL.locate(batch), atol=0.5, rtol=0)


@pytest.mark.parametrize(
    ("scores", "is_found"),
    [([0.2], False), ([0.99, 0.99], True), ([0.3, 0.1], False), ([0.9, 0.6, 0.99], True), ([0.5, 0.9, 0.7], False)],
)
def test_a_candidate_gets_as_many_looks_as_it_needs_and_all_of_them_count(scores, is_found):
    left = list(scores)

    def look(_owners, _windows, _size):
        candidates = np.zeros((1, 16, 7), np.float32)
        candidates[0, 0, :4] = left.pop(0), 30, 30, 20
        return candidates

    found = find_objects(torch.Size([1, 3, 80, 80]), look, ModelConfig(threshold=0.8), torch.device("cpu"))
    assert (bool(found.size), left) == (is_found, [])
