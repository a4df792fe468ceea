"""The shipped motions do what their names say."""

import pytest
import torch
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor

from latent_augment.evaluation.preview import PORTRAIT
from latent_augment.functional import Augmenter, warp_points

POINTS = {
    "nose": (224, 127),
    "left cheek": (180, 125),
    "brow": (226, 80),
    "chin": (222, 172),
    "left lip": (203, 141),
    "right lip": (245, 143),
}


def shifts(motion, steps=4):
    """Each point's mean (x, y) shift over a few draws."""
    images = pil_to_tensor(Image.open(PORTRAIT))[None, :, :256, 100:356].expand(8, -1, -1, -1)
    points = (torch.tensor(list(POINTS.values())) - torch.tensor([100.0, 0])).expand(8, -1, -1)
    warp = Augmenter(1, steps, motions=[motion]).warp(images, range(8))
    return dict(zip(POINTS, (warp_points(points, warp) - points).mean(0), strict=True))


@pytest.mark.parametrize(
    ("forward", "backward", "point", "against", "axis"),
    [
        ("turn-right", "turn-left", "nose", "left cheek", 0),
        ("glance-right", "glance-left", "nose", "left cheek", 0),
        ("nod-down", "nod-up", "nose", "left cheek", 1),
        ("tilt-right", "tilt-left", "brow", "chin", 0),
        ("smile", "pout", "right lip", "left lip", 0),
        ("talk", "close-mouth", "chin", "nose", 1),
    ],
)
def test_opposite_motions_move_the_right_way(forward, backward, point, against, axis):
    ahead, behind = ((moved[point] - moved[against])[axis] for moved in map(shifts, (forward, backward)))
    assert behind < -0.5 and ahead > 0.5


def test_a_turn_grows_with_the_steps():
    sizes = torch.stack([shifts("turn-right", steps)["nose"][0] for steps in (0.5, 1, 2, 4, 8)])
    assert (sizes[1:] > 1.15 * sizes[:-1]).all()
