"""Faces with landmarks for aam.py, cropped as LFPW's are for gains.py: from a video, and from the IMM database."""

import functools
import importlib.util
import itertools
from pathlib import Path

import av
import cv2
import dlib
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

CROP_SIZE = 128
FACE_SHARE, FACE_DROP = 0.588, 0.052  # of a crop's side: the points' span, and how far below the centre they lie


def dlib_model(name: str) -> str:
    """The package cannot be imported with a current setuptools, so only its folder is looked up."""
    return str(Path(importlib.util.find_spec("face_recognition_models").origin).parent / "models" / name)


@functools.cache
def _predictor() -> dlib.shape_predictor:
    return dlib.shape_predictor(dlib_model("shape_predictor_68_face_landmarks.dat"))


def points_in(picture: np.ndarray, box: dlib.rectangle) -> np.ndarray:
    return np.array([(point.x, point.y) for point in _predictor()(picture, box).parts()], float)


def dlib_points(crops: Tensor) -> Tensor:
    low, high = (round(CROP_SIZE * (1 + sign * FACE_SHARE) / 2) for sign in (-1, 1))
    return torch.tensor(
        np.array([points_in(c[0].numpy(), dlib.rectangle(low, low, high, high)) for c in crops])
    ).float()


def crop(picture: np.ndarray, points: np.ndarray, guide: np.ndarray) -> tuple[Tensor, Tensor]:
    """The (C, H, W) crop around the guide's points, and `points` in it."""
    side = round(np.ptp(guide, axis=0).max() / FACE_SHARE)
    centre = (guide.min(0) + guide.max(0)) / 2 - [0, FACE_DROP * side]
    patch = cv2.resize(cv2.getRectSubPix(picture, (side, side), centre), (CROP_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    moved = (points - centre) * CROP_SIZE / side + (CROP_SIZE - 1) / 2
    return torch.from_numpy(np.atleast_3d(patch)).permute(2, 0, 1), torch.from_numpy(moved).float()


def read_video(path: Path, limit: int) -> tuple[Tensor, Tensor]:
    """Colour crops and reference points. A crop follows the face only loosely, so that it gives no point away."""

    def frames():
        with av.open(path / "vid.avi" if path.is_dir() else path) as container:
            for frame in itertools.islice(container.decode(video=0), limit):
                yield np.ascontiguousarray(frame.to_ndarray(format="rgb24"))

    if path.is_dir():
        files = sorted((path / "annot").glob("*.pts"))[:limit]
        points = np.array([np.loadtxt(file, skiprows=3, max_rows=68) - 1 for file in files])
    else:
        detector, boxes, points = dlib.get_frontal_face_detector(), [], []
        for number, frame in enumerate(frames()):
            if number % 5 == 0:
                boxes = detector(frame) or boxes
            points.append(points_in(frame, boxes[0]))
        points = gaussian_filter1d(np.array(points), 1.0, axis=0)
    crops = [crop(*parts) for parts in zip(frames(), points, gaussian_filter1d(points, 25.0, axis=0), strict=False)]
    return torch.stack([picture for picture, _ in crops]), torch.stack([shape for _, shape in crops])


def read_people(folder: Path) -> list[tuple[Tensor, Tensor]]:
    """Each person's grey crops and 73 points."""
    people = []
    for _, files in itertools.groupby(sorted(folder.glob("*.jpg")), lambda file: file.stem.split("_")[0]):
        crops = []
        for file in files:
            picture = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
            rows = [
                line.split()
                for line in (folder / "asf" / f"{file.stem}.asf").read_text().splitlines()
                if line[:1].isdigit()
            ]
            points = np.array([row[2:4] for row in rows if len(row) > 4], float) * picture.shape[::-1]
            crops.append(crop(picture, points, points))
        people.append(tuple(torch.stack(part) for part in zip(*crops, strict=True)))
    return people
