"""How far faces move, whether they stay the same person, and how that differs by brightness and pose.

    python benchmarks/faces.py PHOTOS [--weights FILE]

PHOTOS holds N.jpg of one size and points.npy, (photos, 68, xy). Needs dlib-bin and face_recognition_models.
"""

import argparse
import functools
from pathlib import Path

import dlib
import numpy as np
import torch
from downstream.tracks import dlib_model
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor

from latent_augment import functional

SAME_PERSON = 0.4  # dlib's own threshold is 0.6


def read_photos(folder: Path) -> tuple[Tensor, Tensor]:
    images = torch.stack([pil_to_tensor(Image.open(file).convert("RGB")) for file in sorted(folder.glob("*.jpg"))])
    return images, torch.from_numpy(np.load(folder / "points.npy")).float()


@functools.cache
def _embedder() -> dlib.face_recognition_model_v1:
    return dlib.face_recognition_model_v1(dlib_model("dlib_face_recognition_resnet_model_v1.dat"))


def embed(images: Tensor, points: Tensor) -> Tensor:
    def one(image: Tensor, shape: list[list[int]]) -> list[float]:
        face = dlib.full_object_detection(dlib.rectangle(), [dlib.point(*point) for point in shape])
        return list(_embedder().compute_face_descriptor(image.permute(1, 2, 0).contiguous().numpy(), face))

    return torch.tensor([one(*face) for face in zip(images, points.round().int().tolist(), strict=True)])


def move(
    images: Tensor, points: Tensor, weights: str | Path, steps: float, motions: list[str] | None = None
) -> tuple[Tensor, Tensor]:
    augmenter = functional.Augmenter(1, steps, weights, motions=motions)
    warp = augmenter.warp(images, augmenter.draw(len(images), torch.Generator().manual_seed(0)))
    return functional.warp_images(images, warp), functional.warp_points(points, warp)


def motion(before: Tensor, after: Tensor) -> Tensor:
    """RMS distance after the best affine map, in % of the eye span."""
    design = torch.nn.functional.pad(before, (0, 1), value=1.0)
    left = design @ torch.linalg.lstsq(design, after).solution - after
    return 100 * left.square().sum(-1).mean(-1).sqrt() / (before[:, 36] - before[:, 45]).norm(dim=-1)


def groups(images: Tensor, points: Tensor) -> dict[str, Tensor]:
    """Thirds by the brightness of the cheeks and nose, and by how far the nose lies off the middle of the jaw."""
    x, y = ((points[:, 30:31] + points[:, [2, 14, 27]]) / 2).long().unbind(-1)
    brightness = images.float().mean(1)[torch.arange(len(images))[:, None], y, x].mean(1)
    pose = ((points[:, 30, 0] - points[:, 2, 0]) / (points[:, 14, 0] - points[:, 2, 0]) - 0.5).abs()
    thirds = [part for values in (brightness, pose) for part in values.argsort().tensor_split(3)]
    names = ["darkest", "middle brightness", "brightest", "most frontal", "middle pose", "most turned"]
    return {"all": torch.arange(len(images)), **dict(zip(names, thirds, strict=True))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--weights", default="faces")
    options = parser.parse_args()
    images, points = read_photos(options.photos)
    moved = move(images, points, options.weights, 4)
    size, distance = motion(points, moved[1]), (embed(*moved) - embed(images, points)).norm(dim=1)
    grey = motion(points, move(images.float().mean(1, keepdim=True), points, options.weights, 4)[1])
    print(
        "| photos | count | missed | missed in grey | motion | identity distance | same person |\n" + "|---" * 7 + "|"
    )
    for name, rows in groups(images, points).items():
        misses, same = [int((values[rows] < 0.1).sum()) for values in (size, grey)], distance[rows] < SAME_PERSON
        figures = f"{size[rows].median():.1f} | {distance[rows].mean():.3f} | {same.float().mean():.0%}"
        print(f"| {name} | {len(rows)} | {misses[0]} | {misses[1]} | {figures} |")


if __name__ == "__main__":
    main()
