"""The CUDA paths on fake tensors. test_fake_cuda.py runs this file in a process of its own."""

import contextlib

import pytest
import synthetic
import torch
from gpu import fake_cuda
from transforms.hosts import HOSTS, sample

from latent_augment import AugmentedLoader, functional
from latent_augment.config import HEADS, RECIPES
from latent_augment.data.examples import prepare_examples
from latent_augment.footage.load import load_footage
from latent_augment.footage.teachers import segmenter
from latent_augment.model.file import build_model
from latent_augment.stages.operator import OperatorBank
from latent_augment.training import run
from latent_augment.training.loop import seed_for
from latent_augment.training.optimizer import OrthogonalAdam
from latent_augment.transforms import kornia, torchvision
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.nets import Probe
from latent_augment.trial.tasks import TASKS

SIZE = (120, 112)
DTYPES = ["uint8", "uint16", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


@pytest.fixture(scope="session", autouse=True)
def gpu():
    return fake_cuda.start()


@pytest.fixture(params=[None, torch.float16, torch.bfloat16], ids=str)
def autocast(request):
    with torch.autocast("cuda", request.param, enabled=request.param is not None):
        yield request.param


def batch(dtype, *leading):
    shapes = {"image": (3, *SIZE), "mask": SIZE, "boxes": (3, 4), "keypoints": (5, 2)}
    return [torch.empty(*leading, *shape, dtype=dtype, device="cuda") for shape in shapes.values()]


def core(items, **settings):
    augmenter = functional.Augmenter(**settings)
    warp = augmenter.warp(items[0], [7, None, 9][: len(items[0])], items[2], items[1], items[3])
    follow = functional.warp_images, functional.warp_masks, functional.warp_boxes, functional.warp_points
    return [move(item, warp) for move, item in zip(follow, items, strict=True)]


def loader(items, **settings):
    return AugmentedLoader([], ["image", "mask", "boxes", "keypoints"], "cuda", p=1, **settings).augment(items)


def through_torchvision(items, **settings):
    """Fake tensors cannot be wrapped in tv_tensors' classes, so test_other_devices.py has the labels."""
    return [torchvision.LatentLinearAugment(p=1, **settings)(items[0], torch.empty(3, device="cuda"))[0], *items[1:]]


def through_kornia(items, **settings):
    step = kornia.LatentLinearAugment(p=1, **settings)
    image = step(items[0])
    mask = step.apply_transform_mask(items[1][:, None], step._params, {})[:, 0]
    boxes = step.apply_transform_box(kornia.Boxes(items[2].repeat(1, 1, 2).unflatten(2, (4, 2))), step._params, {})
    points = step.apply_transform_keypoint(kornia.Keypoints(items[3]), step._params, {})
    return [image, mask, boxes.data[:, :, ::2].flatten(2), points.data]


def check(gpu, host, items, **settings):
    host(items, **settings)  # Loads the model and its constants, which the next call must be able to use.
    with gpu.no_stalls():
        moved = host(items, **settings)
    assert moved[0] is not items[0]
    assert [(t.shape, t.dtype, t.device) for t in moved] == [(t.shape, t.dtype, t.device) for t in items]


def test_the_fake_gpu_catches_what_it_should(gpu):
    values = torch.empty(3, device="cuda")
    for read in (values.cpu, values.tolist, values.nonzero, lambda: bool(values.any())):
        with pytest.raises(fake_cuda.Stall):
            read()
    for copy in (torch.ones(3).cuda, lambda: values[torch.ones(2).long()]):
        with gpu.no_stalls(), pytest.raises(fake_cuda.Stall):
            copy()
    with pytest.raises(RuntimeError, match="device"):
        values + torch.ones(3)
    with torch.autocast("cuda"):
        assert (values[None] @ values[:, None]).dtype == torch.float16


@pytest.mark.parametrize("autocast", [torch.float16], indirect=True, ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(gpu, dtype, autocast):
    check(gpu, core, batch(getattr(torch, dtype), 3))


@pytest.mark.parametrize("autocast", [None, torch.float16], indirect=True, ids=str)
@pytest.mark.parametrize("host", [loader, through_torchvision, through_kornia])
def test_every_adapter(gpu, host, autocast):
    for dtype in (torch.float32, torch.float16 if host is through_kornia else torch.uint16):
        check(gpu, host, batch(dtype, 3))


@pytest.mark.parametrize("autocast", [torch.bfloat16], indirect=True, ids=str)
@pytest.mark.parametrize("region", ["auto", "full", "boxes", "mask"])
@pytest.mark.parametrize("leading", [(1,), (3,), (2, 3)], ids=["one", "batch", "clips"])
def test_every_region_with_a_fixed_step(gpu, region, leading, autocast):
    check(gpu, core, batch(torch.float32, *leading), region=region, scenery=1, steps=2, motions=["nod-up"])


@pytest.mark.parametrize("dtype", DTYPES)
def test_new_scenery_in_every_dtype(gpu, dtype):
    check(gpu, core, batch(getattr(torch, dtype), 3), scenery=1)


def test_rotated_boxes_stay_in_float32(gpu, autocast):
    warp = functional.Augmenter().warp(batch(torch.uint8, 2)[0], [1, 2])
    with gpu.no_stalls():
        assert functional.warp_rotated_boxes(torch.empty(2, 3, 4, 2, device="cuda"), warp).dtype == torch.float32
    assert warp.fields.dtype == warp.windows.dtype == torch.float32


@pytest.mark.parametrize("host", sorted(HOSTS.keys() - {"loader"}))
def test_pictures_on_the_host_with_the_nets_on_the_gpu(gpu, host, autocast, monkeypatch):
    monkeypatch.setattr(gpu, "reads_zeros", True)
    gpu.largest = 0
    assert torch.equal(HOSTS[host](sample(), p=1, device="cuda").mask, sample().mask)
    assert gpu.largest > 0


def test_many_boxes_take_little_memory(gpu):
    warp = functional.Augmenter().warp(torch.empty(16, 3, 224, 224, device="cuda"), range(16))
    gpu.largest = 0
    functional.warp_boxes(torch.empty(16, 100, 4, device="cuda"), warp)
    assert 0 < gpu.largest < 100e6


def test_the_loader_moves_a_batch_from_the_host():
    items = [torch.zeros(item.shape) for item in batch(torch.float32, 2)]
    assert all(item.is_cuda for item in loader(items))


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    synthetic.write_footage(folder / "data", clips=2, frames=6, scene=True, step=12)
    synthetic.write_frames(folder / "stills", [synthetic.clip(n, 1, scene=True)[0][0] for n in range(2)])
    boxes = synthetic.clip(0, 1, scene=True)[1]
    options = {"stills": [folder / "stills"], "locate": lambda _: boxes, "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmenter, "load_segmenter", object)
        patch.setattr(segmenter, "segment", lambda _, frame, *__: frame[..., 0] > 128)
        return load_footage([folder / "data"], cache=folder / "cache", outlines=4, **options)


@pytest.mark.parametrize(("name", "recipe"), [(n, r) for n in run.LEARNERS for r in run.LEARNERS[n] if n != "operator"])
def test_every_training_stage(gpu, recipe, name, footage, autocast, monkeypatch):
    monkeypatch.setattr("latent_augment.training.stages.locator.ROUND", 16)
    config = RECIPES[recipe].with_heads(HEADS)
    model = build_model(config)
    model.operators = OperatorBank(
        -torch.eye(config.latents, config.latents + 1)[None], torch.ones(1, config.latents, 2)
    )
    stage = run.LEARNERS[name][recipe](model, prepare_examples(footage, config, [name], 50, False)).cuda()
    batches, optimizer = stage.batches(0, lambda _: seed_for(0)), OrthogonalAdam(stage.parameters(), 1e-3)
    for weight in stage.parameters():
        weight.grad = torch.empty_like(weight)
    for watch in (contextlib.nullcontext, gpu.no_stalls):  # The first step loads constants.
        with watch():
            with torch.autocast("cuda", enabled=False):
                examples = next(batches)
                if autocast is None:
                    optimizer.step()
            losses = stage.train()(lambda examples=examples: examples)
    assert losses.keys() <= stage.weights.keys()
    assert all(loss.is_cuda and loss.requires_grad and loss.dtype == torch.float32 for loss in losses.values())


@pytest.mark.parametrize(
    ("name", "shape"), [("keypoints", (3, 2)), ("masks", (64, 64)), ("boxes", (2, 2, 2)), ("classes", ())]
)
def test_every_probe_of_a_trial(gpu, name, shape):
    task, views = object.__new__(TASKS[name]), torch.empty(4, 3, 64, 64, device="cuda")
    task.outputs, task.slots = 5 if name == "boxes" else 3, 2
    net, classical = Probe(task, 3, None).cuda(), BASELINES["strong"]
    targets = torch.empty(4, *shape, dtype=torch.float32 if shape else torch.int64, device="cuda")
    with gpu.no_stalls():
        outputs = net(classical.relit(views))
        loss = task.loss(outputs, task.follow(targets, classical.distortion(views, True, True)))
    assert loss.is_cuda and loss.requires_grad and task.errors(outputs, targets).shape == (4,)
