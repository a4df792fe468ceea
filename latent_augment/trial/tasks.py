"""For each kind of label: its form in a view, how it follows a classical warp, the probe's loss, and the error."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.datasets.marks import Marks
from latent_augment.errors import FootageError
from latent_augment.geometry.fields import cell_centres, sample
from latent_augment.trial.classical import Distortion
from latent_augment.trial.examples import Example

SIZE = 64  # pixels across a view
MOST_BOXES, MOST_IDS = 32, 32


def cut_view(plane: np.ndarray, window: np.ndarray, method: int = cv2.INTER_AREA) -> np.ndarray:
    """The window at SIZE. Beyond the picture, its edge repeats."""
    rows, columns = (np.arange(window[n], window[n + 2]).clip(0, plane.shape[1 - n] - 1) for n in (1, 0))
    return cv2.resize(plane.take(rows, 0).take(columns, 1), (SIZE, SIZE), interpolation=method)


def _in_view(points: np.ndarray, window: np.ndarray) -> np.ndarray:
    """From pixel edges to -1 to 1."""
    return (2 * (points - window[:2]) / (window[2:] - window[:2]) - 1).astype(np.float32)


class Task:
    """`outputs` is the number of the probe's maps, or of its classes."""

    measure: str
    is_dense, may_mirror, may_spin = True, True, True
    outputs: int

    def __init__(self, train: Sequence[Example], test: Sequence[Example]) -> None:
        raise NotImplementedError

    def target(self, example: Example, marks: Marks) -> np.ndarray:
        raise NotImplementedError

    def follow(self, targets: Tensor, distortion: Distortion) -> Tensor:
        raise NotImplementedError

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """(N,), in the unit of `measure`."""
        raise NotImplementedError

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.errors(outputs, targets).mean()


class Keypoints(Task):
    """A point is the centre of mass of its map. A mirror would swap left and right ones, which nothing names."""

    measure, may_mirror = "the points' distance in % of the view", False

    def __init__(self, train: Sequence[Example], test: Sequence[Example]) -> None:
        self.outputs, tested = (part[0].pose.stop - part[0].pose.start for part in (train, test))
        if tested != self.outputs:
            raise FootageError(f"The test set has {tested} keypoints, and the other {self.outputs}. They must agree.")

    def target(self, example: Example, marks: Marks) -> np.ndarray:
        return _in_view(marks.points[example.pose] + 0.5, example.window)

    def follow(self, targets: Tensor, distortion: Distortion) -> Tensor:
        return distortion.move(targets)

    @staticmethod
    def points(outputs: Tensor) -> Tensor:
        return outputs.flatten(2).softmax(2) @ cell_centres(outputs.shape[-1], outputs.device).flatten(1).T

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        found, known = self.points(outputs), targets.isfinite().all(2)
        return 50 * ((found - targets.nan_to_num()).norm(dim=2) * known).sum(1) / known.sum(1).clamp(min=1)


class Masks(Task):
    measure = "100 - IoU in %"

    def __init__(self, train: Sequence[Example], test: Sequence[Example]) -> None:
        counts = Counter(value for e in train for value in np.unique(e.marks.masks[0]).tolist() if value)
        self.ids = np.array([0, *sorted(counts)] if len(counts) < MOST_IDS else [0, 1])  # or they number individuals
        self.outputs = len(self.ids)

    def target(self, example: Example, marks: Marks) -> np.ndarray:
        values = cut_view(marks.masks[0], example.window, cv2.INTER_NEAREST_EXACT)
        return self.ids.searchsorted(values).clip(max=self.outputs - 1).astype(np.uint8)

    def follow(self, targets: Tensor, distortion: Distortion) -> Tensor:
        grid = distortion.sources.permute(0, 2, 3, 1)
        return F.grid_sample(targets[:, None].float(), grid, "nearest", "border", False)[:, 0]

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(F.interpolate(outputs, SIZE, mode="bilinear"), targets.long())

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        ids = torch.arange(1, self.outputs, device=outputs.device)[:, None, None]
        found = F.interpolate(outputs, SIZE, mode="bilinear").argmax(1, keepdim=True) == ids
        true = targets[:, None] == ids
        both, either = (found & true).sum((2, 3)), (found | true).sum((2, 3))
        return 100 - 100 * (both / either.clamp(min=1)).sum(1) / (either > 0).sum(1).clamp(min=1)


class Boxes(Task):
    """One map says where boxes have their centres, and four give each place's box. Classes are not told apart."""

    measure, may_spin, outputs = "100 - IoU in %", False, 5

    def __init__(self, train: Sequence[Example], test: Sequence[Example]) -> None:
        self.slots = min(MOST_BOXES, max(len(example.marks.boxes) for example in (*train, *test)))

    def target(self, example: Example, marks: Marks) -> np.ndarray:
        """(slots, 2, 2) corners of the largest boxes in the window, and then empty ones."""
        corners = _in_view(marks.boxes.reshape(-1, 2, 2), example.window).clip(-1, 1)
        corners = corners[np.argsort(-np.diff(corners, axis=1).clip(0).prod((1, 2)), kind="stable")[: self.slots]]
        return np.pad(corners, ((0, self.slots - len(corners)), (0, 0), (0, 0)))

    def follow(self, targets: Tensor, distortion: Distortion) -> Tensor:
        """By the middles of their edges, since objects seldom fill their boxes' corners."""
        half = (targets[:, :, 1:] - targets[:, :, :1]) / 2 * torch.eye(2, device=targets.device)
        middles = targets.mean(2, keepdim=True) + torch.cat([half, -half], 2)
        return torch.stack(distortion.move(middles.flatten(1, 2)).view_as(middles).aminmax(dim=2), 2).clamp(-1, 1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        real, centres = _areas(targets) > 0, targets.mean(2)
        cells = cell_centres(outputs.shape[-1], outputs.device)
        spread = ((targets[:, :, 1] - targets[:, :, 0]) / 6).clamp(min=1 / cells.shape[-1])
        away = ((cells - centres[..., None, None]) / spread[..., None, None]).square().sum(2)
        wanted = (-away / 2).flatten(2).softmax(2).mul(real[..., None]).sum(1) / real.sum(1, keepdim=True).clamp(min=1)
        found = sample(self._corners(outputs), centres.mT[..., None])[..., 0].mT.view_as(targets)
        miss = ((found - targets).abs().sum((2, 3)) * real).sum() / real.sum().clamp(min=1)
        return F.cross_entropy(outputs[:, 0].flatten(1), wanted) + 3 * miss

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Each true box is compared with the best of as many found ones."""
        real, scores = _areas(targets) > 0, outputs[:, :1]
        peaks = scores.where(scores == F.max_pool2d(scores, 3, 1, 1), -1e9).flatten(2).topk(self.slots).indices
        found = self._corners(outputs).flatten(2).gather(2, peaks.expand(-1, 4, -1)).mT.unflatten(2, (2, 2))
        found, true = (found * real[..., None, None])[:, None], targets[:, :, None]
        both = _areas(torch.stack([found.maximum(true)[..., 0, :], found.minimum(true)[..., 1, :]], -2))
        overlaps = (both / (_areas(found) + _areas(true) - both + 1e-9)).amax(2)
        return 100 - 100 * (overlaps * real).sum(1) / real.sum(1).clamp(min=1)

    @staticmethod
    def _corners(outputs: Tensor) -> Tensor:
        cells, reach = cell_centres(outputs.shape[-1], outputs.device), 0.4 * F.softplus(outputs[:, 1:])
        return torch.cat([cells - reach[:, :2], cells + reach[:, 2:]], 1)


def _areas(corners: Tensor) -> Tensor:
    return (corners[..., 1, :] - corners[..., 0, :]).clamp(min=0).prod(-1)


class Classes(Task):
    measure, is_dense = "wrong answers in %", False

    def __init__(self, train: Sequence[Example], test: Sequence[Example]) -> None:
        self.names = sorted({str(example.category) for example in train})
        self.outputs = len(self.names)
        if unknown := {str(example.category) for example in test} - set(self.names):
            raise FootageError(f"The test set has a class that the other lacks: {min(unknown)!r}. Remove or rename it.")

    def target(self, example: Example, marks: Marks) -> np.ndarray:
        return np.array(self.names.index(str(example.category)))

    def follow(self, targets: Tensor, distortion: Distortion) -> Tensor:
        return targets

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(outputs, targets, label_smoothing=0.1)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return 100.0 * (outputs.argmax(1) != targets)


TASKS: dict[str, type[Task]] = {"keypoints": Keypoints, "masks": Masks, "boxes": Boxes, "classes": Classes}
