"""Print the names of a face model's motions, as `latent-augment motions --name` takes them.

    python weights/name_motions.py DATA HEAD_MODEL meshes.npz MODEL

Each pair of names goes to the two opposite motions that move the stills' faces most like the head model does.
The two that are left over are spare-1 and spare-2.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import torch
from render_turns import fitted_stills, load_expressions, load_head
from scipy.optimize import linear_sum_assignment

from latent_augment.functional import Augmenter, warp_points

STILLS, STEPS = 100, 2
INNER = slice(17, 68)  # of the landmarks: those that are not on the jaw's line


def patterns(head_model: Path, landmarks: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
    """For each pair of names, how the first moves the (68, 3) landmarks."""
    (x, y, z), offsets = landmarks.T, load_expressions(head_model)
    return {
        ("turn-right", "turn-left"): np.c_[z, 0 * z],
        ("nod-down", "nod-up"): np.c_[0 * z, z],
        ("tilt-right", "tilt-left"): np.c_[-y, x],
        ("smile", "pout"): offsets["smile"][:, :2],
        ("talk", "close-mouth"): offsets["talk"][:, :2],
    }


def direction(shifts: np.ndarray) -> np.ndarray:
    centred = shifts[INNER] - shifts[INNER].mean(0)
    return centred.ravel() / np.linalg.norm(centred)


def main(data: Path, head_model: Path, meshes: Path, weights: Path) -> None:
    stills = fitted_stills(data, meshes, load_head(head_model))
    pictures, heads = zip(*((picture, head) for _, picture, head in itertools.islice(stills, STILLS)), strict=True)
    images, points = torch.tensor(np.array(pictures)).permute(0, 3, 1, 2), torch.tensor(np.array(heads)[:, :68, :2])
    moves = {}
    for motion in Augmenter(weights=weights).model().motions:
        warp = Augmenter(1, STEPS, weights, motions=[motion]).warp(images, range(len(images)))
        moves[motion] = (warp_points(points, warp) - points).mean(0).numpy()
    opposites = list(zip(list(moves)[::2], list(moves)[1::2], strict=True))
    wanted = patterns(head_model, np.mean(heads, 0)[:68])
    cosines = np.array([[direction(moves[a] - moves[b]) @ direction(p) for a, b in opposites] for p in wanted.values()])
    names = {}
    for pair, own, best in zip(wanted, cosines, linear_sum_assignment(-abs(cosines))[1], strict=True):
        print(f"{pair}: cosine {abs(own[best]):.2f}", file=sys.stderr)
        names |= dict(zip(opposites[best][:: 1 if own[best] > 0 else -1], pair, strict=True))
    names |= {motion: f"spare-{n}" for n, motion in enumerate(sorted(moves.keys() - names.keys()), 1)}
    print(",".join(f"{motion}={name}" for motion, name in names.items()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
