"""The small net and the training budget that every arm shares."""

import itertools
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from arms import Arm, flip_and_affine, make_pool
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms.v2.functional import pil_to_tensor

BATCH = 32
POOL, MAX_COPIES = 1600, 40  # variants in a run, and of one picture


def copies_of(pictures: int) -> int:
    return max(1, min(MAX_COPIES, POOL // pictures))


def read_images(files: list[Path], mode: str) -> Tensor:
    return torch.stack([pil_to_tensor(Image.open(file).convert(mode)) for file in files])


def shrink(images: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(images, size, mode="bilinear", antialias=True) / 255


def cells_after_four_halvings(size: tuple[int, int]) -> int:
    return -(-size[0] // 16) * -(-size[1] // 16)


def small_net(channels: int, size: tuple[int, int], outputs: int, dropout: float) -> nn.Module:
    widths = itertools.pairwise((channels, 16, 32, 64, 64))
    layers = [
        m for i, o in widths for m in (nn.Conv2d(i, o, 3, 2, 1, bias=False), nn.BatchNorm2d(o), nn.ReLU(inplace=True))
    ]
    features = 64 * cells_after_four_halvings(size)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(dropout), nn.Linear(features, outputs))


def fit(net: nn.Module, loss_of_batch: Callable[[], Tensor], steps: int, rate: float) -> None:
    net.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW([p for p in net.parameters() if p.requires_grad], weight_decay=0.05, fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimizer.zero_grad()
        loss_of_batch().backward()
        optimizer.step()
    net.eval().requires_grad_(False)


def fit_classifier(
    net: nn.Module, arm: Arm, examples: Tensor, size: tuple[int, int], weights: str, steps: int, rate: float
) -> Callable[[Tensor], float]:
    """Train on (classes, shots, C, H, W) pictures. Returns the error rate on pictures in the same layout."""
    classes, shots = examples.shape[:2]
    pool = shrink(make_pool(arm, examples.flatten(0, 1), None, copies_of(classes * shots), weights)[0], size)

    def loss() -> Tensor:
        picks = torch.randint(len(pool), (BATCH,))
        logits = net(flip_and_affine(pool[picks], arm.affine)[0])
        return F.cross_entropy(logits, picks // shots % classes, label_smoothing=0.1)

    def error(held_out: Tensor) -> float:
        guesses = net(shrink(held_out.flatten(0, 1), size)).argmax(1).view(classes, -1)
        return (guesses != torch.arange(classes)[:, None]).float().mean().item()

    fit(net, loss, steps, rate)
    return error
