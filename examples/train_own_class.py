"""Train a model of a new class on generated footage of turning balls, and use it. Needs the `train` extra.

The run is kept to seconds, so the model is poor. On real footage, leave `iterations` out and give `minutes`.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from latent_augment import LatentLinearAugment
from latent_augment.training import train


def ball(seed: int, degrees: float, size: int = 96) -> Image.Image:
    """A blotchy ball on black, turned about its upright axis."""
    blotches = np.random.default_rng(seed).integers(40, 256, (8, 24, 3), np.uint8)
    skin = np.asarray(Image.fromarray(blotches).resize((360, size), Image.Resampling.BICUBIC))
    rows, columns = np.indices((size, size))
    x, y = 2 * (columns + 0.5) / size - 1, 2 * (rows + 0.5) / size - 1
    depth = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    longitude = (np.degrees(np.arctan2(x, depth)) + degrees).astype(int) % 360
    return Image.fromarray(skin[rows, longitude] * (depth > 0)[..., None])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for seed in range(4):  # a folder of numbered frames for each ball
            (folder := work / "balls" / f"ball{seed}").mkdir(parents=True)
            for n in range(7):
                ball(seed, 6 * n).save(folder / f"{n}.png")

        weights = train(work / "balls", work / "balls.safetensors", iterations=20, cache=work / "cache")

        unseen = ball(seed=99, degrees=0)
        moved = LatentLinearAugment(p=1, steps=4, weights=weights)(unseen)
        print(f"Mean change of an unseen ball: {np.abs(np.asarray(moved, float) - unseen).mean():.1f} grey levels")


if __name__ == "__main__":
    main()
