"""The augmentations under comparison. Pictures are (N, C, H, W) uint8, and points (N, P, 2) in pixels."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms import v2

from latent_augment import functional
from latent_augment.stages.field import fade, without_folds

SHARE = 0.75  # of the pool that an elastic warp or ours changes


@dataclass(frozen=True)
class Arm:
    affine: float = 0.0  # the spread of each entry of a random affine map; above 0, it comes with a flip and a gain
    elastic: float = 0.0  # the spread of its displacements, as a share of the picture's width
    trivial: bool = False
    steps: tuple[float, float] | None = None  # ours


def make_pool(
    arm: Arm, images: Tensor, points: Tensor | None, copies: int, weights: str, share: float = SHARE
) -> tuple[Tensor, Tensor | None]:
    """`copies` variants of each picture, made once for a run. Variant n comes from picture n % N."""
    if not (arm.elastic or arm.trivial or arm.steps):
        return images, points
    images, points = images.repeat(copies, 1, 1, 1), None if points is None else points.repeat(copies, 1, 1)
    warps = []
    if arm.steps:
        augmenter = functional.Augmenter(p=share, steps=arm.steps, weights=weights)
        warps.append(augmenter.warp(images, augmenter.draw(len(images))))
    if arm.elastic:
        warps.append(elastic_warp(images, arm.elastic, share))
    for warp in warps:
        images = functional.warp_images(images, warp)
        points = None if points is None else functional.warp_points(points, warp)
    if arm.trivial:
        trivial = v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR)
        images = torch.stack([trivial(image) for image in images])
    return images, points


def elastic_warp(images: Tensor, size: float, share: float) -> functional.Warp:
    """Smooth random warps. Unlike the host libraries' own, they move points exactly, which is fair to this arm."""
    count, _, height, width = images.shape
    side = round(1.25 * max(height, width))
    fields = F.interpolate(torch.randn(count, 2, 7, 7), 32, mode="bicubic") * (size * width / side)
    windows = torch.tensor([(width - side) // 2, (height - side) // 2, side]) * (torch.rand(count, 1, 1) < share)
    return functional.Warp(windows.float(), without_folds(fields * fade(32, fields.device))[:, None])


def flip_and_affine(images: Tensor, spread: float) -> tuple[Tensor, Tensor]:
    """Float pictures under fresh random maps, and those (N, 2, 3) maps, from output to input in -1 to 1."""
    maps = torch.eye(2, 3) + spread * torch.randn(len(images), 2, 3)
    if not spread:
        return images, maps
    maps[:, 0] *= torch.randint(2, (len(images), 1)) * 2 - 1
    y, x = ((2 * torch.arange(size) + 1) / size - 1 for size in images.shape[2:])
    across, down, shift = maps[..., None, None].unbind(2)
    grid = (across * x + shift + down * y[:, None]).permute(0, 2, 3, 1)  # as affine_grid, in a tenth of the time
    moved = F.grid_sample(images, grid, "bilinear", "border", False)
    return moved * (0.1 * torch.randn(len(images), 1, 1, 1)).exp(), maps
