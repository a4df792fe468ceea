"""Regions of masks, against OpenCV's connected components."""

import cv2
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from latent_augment.geometry.blobs import SPECK, Blobs


@given(st.integers(0, 1000))
def test_regions_are_opencvs(seed):
    mask = cv2.resize(np.random.default_rng(seed).normal(size=(7, 9)), (60, 44), interpolation=cv2.INTER_CUBIC) > 0.6
    figures = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2][1:]
    expected = [[x, y, x + w, y + h] for x, y, w, h, area in figures.tolist() if area > SPECK * figures[:, 4].max()]
    boxes = Blobs.of(torch.from_numpy(mask)[None, None]).boxes()[0]
    assert sorted(boxes.round().int().tolist()) == sorted(expected)


def test_a_small_region_of_a_large_picture_gets_its_own_box_and_pixels():
    planes = torch.zeros(2, 2, 1500, 2000, dtype=torch.bool)
    planes[0, 0, 700:730, 1001:1041] = planes[0, 1, 710:740, 1020:1050] = True
    blobs = Blobs.of(planes)
    boxes = blobs.boxes()
    expected = torch.tensor([[1001.0, 700, 1041, 730], [1020, 710, 1050, 740]])
    torch.testing.assert_close(boxes[0, boxes[0, :, 0].argsort()], expected, rtol=0, atol=1)
    assert not boxes[1].any() and blobs.cut(boxes[..., :2], boxes[..., 2:], 8)[0].all()
