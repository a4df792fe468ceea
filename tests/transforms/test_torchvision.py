import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as F
from transforms.hosts import portrait, portrait_tensor

from latent_augment import LatentLinearAugment

SIZE = (120, 112)


def augment(*inputs, **settings):
    torch.manual_seed(0)
    return LatentLinearAugment(**{"p": 1, "steps": 4} | settings)(*inputs)


def test_pil_arrays_and_tensors_move_alike():
    expected = augment(portrait_tensor()).permute(1, 2, 0).numpy()
    assert not np.array_equal(expected, portrait())
    torch.manual_seed(0)
    assert np.array_equal(v1.Compose([LatentLinearAugment(1, 4)])(Image.fromarray(portrait())), expected)
    read_only = portrait()
    read_only.flags.writeable = False
    assert np.array_equal(augment(read_only, "label")[0], expected)
    assert np.array_equal(augment(portrait()[..., ::-1].copy()[..., ::-1]), expected)
    assert augment(portrait()[..., 0]).shape == SIZE


@pytest.mark.parametrize("mode", [mode for mode in Image.MODES if not mode.startswith("BGR")])
def test_every_pil_mode_comes_back(mode):
    colour = Image.fromarray(portrait())
    if mode.startswith("I;16"):
        image = Image.frombytes(mode, colour.size, (portrait()[..., 1].astype("u2") * 257).tobytes())
    else:
        image = colour.convert({"La": "LA", "RGBa": "RGBA", "PA": "P"}.get(mode, mode)).convert(mode)
    image.info["dpi"] = 72
    output = augment(image, region="full")
    assert (output.mode, output.size, output.info["dpi"]) == (mode, image.size, 72)
    assert output.getpalette() == image.getpalette()
    assert output.tobytes() != image.tobytes()
    assert np.array(output).mean() == pytest.approx(np.array(image).mean(), rel=0.1)


@pytest.mark.parametrize("mode", ["L", "P", "I", "RGB"])
def test_a_second_pil_image_is_never_blended(mode):
    mask = Image.fromarray(np.random.default_rng(0).choice(np.uint8([0, 200]), SIZE)).convert(mode)
    image = Image.fromarray(portrait())
    output = augment({"image": image, "mask": mask} if mode == "RGB" else {"mask": mask, "image": image})["mask"]
    assert set(np.unique(output)) == {0, 200} and output.tobytes() != mask.tobytes()


def test_a_colour_mask_after_a_grey_image_is_never_blended():
    mask = Image.fromarray(np.random.default_rng(0).choice(np.uint8([0, 200]), (*SIZE, 3)))
    moved = augment(Image.fromarray(portrait()).convert("L"), mask)[1]
    assert set(np.unique(moved)) == {0, 200} and moved.tobytes() != mask.tobytes()


def test_a_nested_sample_keeps_its_types_and_its_other_items():
    mask, label = tv_tensors.Mask(torch.arange(120 * 112).view(SIZE) + 2**60), torch.tensor([3])
    image, target = augment(tv_tensors.Image(portrait_tensor()), {"deep": [(mask, label)], "id": "a"})
    (moved, same), name = target["deep"][0], target["id"]
    assert (type(image), type(moved), name) == (tv_tensors.Image, tv_tensors.Mask, "a") and same is label
    assert not torch.equal(moved, mask) and torch.isin(moved, mask).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("name", [f.name for f in tv_tensors.BoundingBoxFormat])
def test_every_box_format_moves_alike(name, dtype):
    rotated = tv_tensors.is_rotated_bounding_format(name)
    if rotated and dtype == torch.int64:
        pytest.skip("torchvision has no integer rotated boxes.")
    base, rows = (
        ("XYWHR", [[35, 45, 40, 30, 20], [900, 900, 9, 9, 5]])
        if rotated
        else ("XYXY", [[30, 34, 80, 84], [900, 900, 910, 910]])
    )
    boxes = tv_tensors.BoundingBoxes(rows, format=base, canvas_size=SIZE, dtype=torch.float32)
    given = F.convert_bounding_box_format(boxes, new_format=name).to(dtype)
    image = tv_tensors.Image(portrait_tensor())
    moved, expected = augment(image, given)[1], F.convert_bounding_box_format(augment(image, boxes)[1], new_format=name)
    assert (moved.format, moved.dtype, moved.clamping_mode) == (given.format, dtype, given.clamping_mode)
    assert (moved[0] - expected[0]).abs().max() <= (1 if dtype == torch.int64 else 0.01)
    assert 0 < (expected[0] - given[0]).abs().max() < 15 and torch.equal(moved[1], given[1])
    empty = tv_tensors.wrap(given[:0], like=given)
    assert augment(image, empty, region="boxes")[1].shape == empty.shape == augment(image, empty)[1].shape


def test_a_batch_gets_a_coin_and_a_draw_for_each_image():
    batch = portrait_tensor().repeat(24, 1, 1, 1)
    moved = [image for image in augment(batch, p=0.5) if not torch.equal(image, batch[0])]
    assert 4 < len(moved) < 20 and len(torch.stack(moved).unique(dim=0)) == len(moved)


def test_a_clip_gets_one_motion():
    clips = tv_tensors.Video(portrait_tensor().repeat(2, 3, 1, 1, 1))
    clips, masks = augment(clips, tv_tensors.Mask(clips[:, :, 0]))
    for moved in (clips, masks):
        assert (moved == moved[:, :1]).all() and not torch.equal(moved[0], moved[1])


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        (lambda image: (image, torch.zeros(SIZE)), TypeError, "Wrap it in tv_tensors.Mask"),
        (lambda image: (image, np.zeros(SIZE)), TypeError, "Wrap it in tv_tensors.Mask"),
        (lambda image: (image, tv_tensors.Mask(torch.zeros(9, 9))), ValueError, "same size"),
        (lambda image: (image.repeat(2, 1, 1, 1), tv_tensors.Mask(image[0])), ValueError, "leading axes"),
        (lambda image: (image.permute(1, 2, 0),), ValueError, "axes' order"),
        (lambda image: (image > 0,), TypeError, "Is it a mask"),
        (lambda image: ("photo.jpg",), TypeError, "no image, only: str"),
    ],
)
def test_bad_samples_name_the_fix(inputs, error, message):
    with pytest.raises(error, match=message):
        augment(*inputs(portrait_tensor()))


def test_it_is_an_ordinary_stateless_module_whose_settings_can_change():
    owner = torch.nn.Sequential(LatentLinearAugment(p=1, steps=4))
    image = portrait_tensor()
    assert not torch.equal(owner.apply(lambda module: None)(image), image) and not owner.state_dict()
    owner[0].steps = 0
    assert torch.equal(owner(image), image)
    with pytest.raises(ValueError, match="from 0 to 1"):
        owner[0].p = 2
