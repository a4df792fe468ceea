"""Regress 68 facial landmarks from 25, 100 and all of the training images. Errors are shares of the eye span.

DATA has train/ and test/, with square crops of one size as N.jpg and 68 rows of "x y" as N.txt.
The last 100 training images are for validation.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from arms import Arm, flip_and_affine, make_pool, oracle_pool
from learning import BATCH, copies_of, fit, read_images, shrink, small_net
from study import arguments, compare
from torch import Tensor

SIZE, SOURCE_SIZE, VALIDATION, STEPS = (64, 64), 128, 100, 500

# The point that each one becomes in a mirror: jaw, brows, nose, eyes, outer and inner lips.
MIRRORED = [
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1), 45, 44, 43, 42, 47, 46,
    39, 38, 37, 36, 41, 40, *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
]  # fmt: skip


def read_faces(folder: Path) -> tuple[Tensor, Tensor]:
    """Grey pictures of SOURCE_SIZE, and their points."""
    files = sorted(folder.glob("*.jpg"))
    images = read_images(files, "L")
    points = torch.tensor(np.stack([np.loadtxt(file.with_suffix(".txt")) for file in files])).float()
    small = F.interpolate(images, SOURCE_SIZE, mode="bilinear", antialias=True)
    return small, (points + 0.5) * SOURCE_SIZE / images.shape[-1] - 0.5


def point_errors(found: Tensor, true: Tensor) -> Tensor:
    return (found - true).norm(dim=-1).mean(-1) / (true[:, 36] - true[:, 45]).norm(dim=-1)


def fit_regressor(
    arm: Arm, images: Tensor, points: Tensor, weights: str, steps: int = STEPS
) -> Callable[[Tensor], Tensor]:
    """Returns a function from square grey pictures of any size to their points."""
    net = small_net(1, SIZE, 68 * 2, 0.0)
    pool, shapes = make_pool(arm, images, points, copies_of(len(images)), weights)
    pool, shapes = shrink(pool, SIZE), (shapes + 0.5) * 2 / images.shape[-1] - 1
    mean = shapes.mean(0)

    def predict(views: Tensor) -> Tensor:
        return mean + 0.1 * net(views).view(-1, 68, 2)

    def loss() -> Tensor:
        picks = torch.randint(len(pool), (BATCH,))
        views, maps = flip_and_affine(pool[picks], arm.affine)
        moved = (shapes[picks] - maps[:, None, :, 2]) @ maps[..., :2].inverse().mT
        moved = torch.where(maps[:, :1, :1] < 0, moved[:, MIRRORED], moved)
        return (predict(views) - moved).norm(dim=-1).mean()

    fit(net, loss, steps, 5e-3)
    return lambda pictures: (predict(shrink(pictures, SIZE)) + 1) * pictures.shape[-1] / 2 - 0.5


def main() -> None:
    options = arguments(__doc__).parse_args()
    (images, points), test = read_faces(options.data / "train"), read_faces(options.data / "test")
    held_out = [(images[-VALIDATION:], points[-VALIDATION:]), test]
    images, points = images[:-VALIDATION], points[:-VALIDATION]

    def run(count: int, arm: Arm) -> tuple[float, float]:
        picks = torch.randperm(len(images))[:count]
        faces = images[picks], points[picks]
        if arm.oracle:
            faces = oracle_pool(*faces, copies_of(count), points)
        locate = fit_regressor(arm, *faces, options.weights)
        validation, test = (point_errors(locate(pictures), true).mean().item() for pictures, true in held_out)
        return validation, test

    for count in (25, 100, len(images)):
        compare(partial(run, count), f"{count} images", options, trivial=False, oracle=count == 25)


if __name__ == "__main__":
    main()
