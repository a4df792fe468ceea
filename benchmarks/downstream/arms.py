"""The augmentations under comparison. Pictures are (N, C, H, W) uint8, and points (N, P, 2) in pixels."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms import v2

from latent_augment import functional
from latent_augment.geometry.fields import cell_centres, fade, without_folds

SHARE = 0.75  # of the pool that an elastic warp or ours changes
GRID, MARGIN = 32, 1.25
ORACLE_ROUNDS = 3  # one warp to the target would often fold, and be scaled down


@dataclass(frozen=True)
class Arm:
    affine: float = 0.0  # the spread of each entry of a random affine map; above 0, it comes with a flip and a gain
    elastic: float = 0.0  # the spread of its displacements, as a share of the picture's width
    trivial: bool = False
    steps: tuple[float, float] | None = None  # ours
    oracle: bool = False  # warps to the true shapes of other faces: the most that a model of motion could know

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in vars(self).items() if value) or "none"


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
    noise = F.interpolate(torch.randn(len(images), 2, 7, 7), GRID, mode="bicubic")
    return _centred_warp(images, noise * size * images.shape[-1], share)


def oracle_pool(images: Tensor, points: Tensor, copies: int, true_shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Square pictures warped to shapes drawn from `true_shapes`, each at the place, size and roll of its own."""
    images, points = images.repeat(copies, 1, 1, 1), points.repeat(copies, 1, 1)
    own, other = map(torch.view_as_complex, (points, true_shapes[torch.randint(len(true_shapes), (len(points),))]))
    middle, other = own.mean(1, keepdim=True), other - other.mean(1, keepdim=True)
    roll = (other.conj() * own).sum(1, keepdim=True).sgn()
    targets = torch.view_as_real(middle + other * roll * own.std(1, keepdim=True) / other.std(1, keepdim=True))
    targets = torch.where(torch.rand(len(points), 1, 1) < SHARE, targets, points)
    warps = []
    for rounds_left in range(ORACLE_ROUNDS, 0, -1):
        goal = points.lerp(targets, 1 / rounds_left)
        warps.insert(0, _centred_warp(images, _smooth_shifts(goal, points - goal, images.shape[-1]), share=1))
        points = functional.warp_points(points, warps[0])
    whole = functional.Warp(torch.cat([w.windows for w in warps], 1), torch.cat([w.fields for w in warps], 1))
    return functional.warp_images(images, whole), points


def _smooth_shifts(points: Tensor, shifts: Tensor, size: int) -> Tensor:
    """(N, 2, GRID, GRID) fields that nearly take these (N, P, 2) shifts at these points, by Matérn regression."""

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        distance = torch.cdist(a, b) * 3 / size
        return (1 + distance) * (-distance).exp()

    weights = torch.linalg.solve(kernel(points, points) + 0.003 * torch.eye(points.shape[1]), shifts)
    cells = (cell_centres(GRID, points.device).flatten(1).T * MARGIN + 1) * size / 2 - 0.5
    fields = torch.stack([kernel(cells, shape) @ weight for shape, weight in zip(points, weights, strict=True)])
    return fields.mT.unflatten(2, (GRID, GRID))


def _centred_warp(images: Tensor, shifts: Tensor, share: float) -> functional.Warp:
    """From (N, 2, GRID, GRID) shifts in pixels, over a window a little larger than the picture."""
    count, _, height, width = images.shape
    side = round(MARGIN * max(height, width))
    windows = torch.tensor([(width - side) // 2, (height - side) // 2, side]) * (torch.rand(count, 1, 1) < share)
    return functional.Warp(windows.float(), without_folds(shifts / side * fade(GRID, shifts.device))[:, None])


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
