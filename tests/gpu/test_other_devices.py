"""The meta device stands in for Apple's GPUs, which lack float64 and do not keep the source of a queued copy alive."""

import functools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torchvision import tv_tensors

from latent_augment import AugmentedLoader, LatentLinearAugment


class LikeMps(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        assert not (kwargs or {}).get("non_blocking"), func
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tree_leaves(result) if torch.is_tensor(t)), func
        return result


@pytest.mark.parametrize(("dtype", "side"), [(torch.uint8, 4200), (torch.int32, 64), (torch.int64, 64)])
def test_no_float64_and_no_queued_copy(dtype, side):
    pixels = torch.zeros((), dtype=dtype)
    batch = pixels.expand(2, 3, side, side), pixels.expand(2, side, side), torch.zeros(2, 3, 4), torch.zeros(2, 5, 2)
    with LikeMps():
        moved = AugmentedLoader([], ["image", "mask", "boxes", "keypoints"], "meta", p=1).augment(batch)
    assert [(t.shape, t.dtype, t.is_meta) for t in moved] == [(t.shape, t.dtype, True) for t in batch]


@pytest.mark.parametrize("layout", ["XYXY", "CXCYWH", "XYXYXYXY"])
def test_wrapped_labels_are_never_read(layout):
    """Meta tensors have no values and, unlike fake ones, can be wrapped."""
    empty, size = functools.partial(torch.empty, device="meta"), (64, 64)
    boxes = tv_tensors.BoundingBoxes(empty(3, 8 if layout == "XYXYXYXY" else 4), format=layout, canvas_size=size)
    labels = tv_tensors.Mask(empty(size)), boxes, tv_tensors.KeyPoints(empty(5, 2), canvas_size=size)
    with LikeMps():
        _, *moved, _ = LatentLinearAugment(p=1)(tv_tensors.Image(empty(3, *size)), *labels, empty(10))
    assert all(a is not b and (type(a), a.shape) == (type(b), b.shape) for a, b in zip(moved, labels, strict=True))
