"""The objects in masks: each connected region of a plane is one. Nothing here waits for a GPU."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

GRID = 96  # cells along a picture's longer side: regions that share a cell or a side of one are connected
MOST_BLOBS, MOST_BLOBS_ON_GPU = 64, 4
SPECK = 0.02  # of the largest region's area
_ROUNDS_ON_GPU = 6  # each follows a region around one more corner
_BOX_SAMPLES = 64


class Blobs(NamedTuple):
    planes: Tensor  # (B, P, H, W) bool
    numbers: Tensor  # (B, P, h, w): each cell has the place of its region's last cell, from 1, or 0
    chosen: Tensor  # (B, K): the numbers of the largest regions, and -1 in empty slots

    @classmethod
    def of(cls, planes: Tensor) -> Blobs:
        size = [max(1, min(side, side * GRID // max(planes.shape[2:]))) for side in planes.shape[2:]]
        numbers = _number_regions(F.adaptive_max_pool2d(planes.float(), size) > 0)
        flat = numbers.flatten(1)
        areas = flat.new_zeros(len(flat), flat.shape[1] + 1).scatter_add_(1, flat, flat.sign())
        areas, chosen = areas.topk(min(MOST_BLOBS if planes.is_cpu else MOST_BLOBS_ON_GPU, areas.shape[1]))
        real = areas > SPECK * areas[:, :1]
        return cls(planes, numbers, chosen.where(real, -1)[:, : real.sum(1).max() if planes.is_cpu else None])

    def boxes(self) -> Tensor:
        """(B, K, 4) xyxy, with zeros in the empty slots."""
        rows = torch.arange(len(self.planes), device=self.planes.device)[:, None]
        cells = self.numbers[rows, self._plane()] == self.chosen[..., None, None]
        whole = torch.stack([cells.new_full((), side, dtype=torch.float32) for side in self.planes.shape[:1:-1]])
        low, high = _extent(cells, 0 * whole, whole)
        low, high = _extent(self.cut(low, high, _BOX_SAMPLES), low, high)
        return torch.cat([low, high], -1).where(self.chosen[..., None] > 0, 0)

    def cut(self, low: Tensor, high: Tensor, size: int) -> Tensor:
        """(B, K, size, size): whether each region holds the points of a grid between its (B, K, 2) corners."""
        (height, width), (down, across) = self.planes.shape[2:], self.numbers.shape[2:]
        shares = torch.arange(0.5, size, dtype=torch.float32, device=low.device) / size
        x, y = (low[..., None] + (high - low)[..., None] * shares).long().unbind(2)
        x, y = x.clamp(0, width - 1)[:, :, None], y.clamp(0, height - 1)[..., None]
        plane = torch.arange(len(low), device=low.device)[:, None, None, None], self._plane()[..., None, None]
        own = self.numbers[*plane, y * down // height, x * across // width] == self.chosen[..., None, None]
        return own & self.planes[*plane, y, x]

    def _plane(self) -> Tensor:
        return (self.chosen - 1).clamp(min=0) // self.numbers[0, 0].numel()


def _number_regions(cells: Tensor) -> Tensor:
    """The largest number in each unbroken run of cells spreads along it, across and down in turn."""
    numbers = torch.arange(1, cells[0].numel() + 1, device=cells.device).view(cells.shape[1:]) * cells
    runs = {axis: (~cells).cumsum(axis) % cells.shape[axis] for axis in (2, 3)}
    for _ in range(cells[0, 0].numel() if cells.is_cpu else _ROUNDS_ON_GPU):
        before = numbers
        for axis, run in runs.items():
            numbers = torch.zeros_like(numbers).scatter_reduce_(axis, run, numbers, "amax").gather(axis, run) * cells
        if cells.is_cpu and numbers.equal(before):
            break
    return numbers


def _extent(cells: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, K, 2) corners around the true ones of (B, K, h, w) cells, which lie between `low` and `high`."""
    lines = [cells.any(axis).float() for axis in (2, 3)]
    before, after = (
        torch.stack([(line.flip(2) if back else line).argmax(2) / line.shape[2] for line in lines], -1)
        for back in (False, True)
    )
    return low + before * (high - low), high - after * (high - low)
