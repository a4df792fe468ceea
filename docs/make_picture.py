"""Draw the README's picture, with the shipped weights and a model of generated fish: python docs/make_picture.py"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from latent_augment import LatentLinearAugment
from latent_augment.evaluation.preview import PORTRAIT
from latent_augment.training import train

MOTIONS = ["turn-left", "turn-right", "nod-up", "nod-down", "tilt-left", "smile", "talk"]
HEAD, SIDE, CAPTION = (125, 15, 325, 215), 150, 22


def fish(seed: int, beat: float | None) -> Image.Image:
    """A striped fish from above, at that phase of a beat of its tail, or straight."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((SIDE, SIDE)) / SIDE * 2 - 1
    y = y - (0 if beat is None else 0.14 * np.sin(beat) * (x * x - 0.3) + 0.07 * np.cos(beat) * np.sin(3.5 * x))
    body = rng.uniform(0.24, 0.32) * np.sqrt((1 - ((x + 0.2) / 0.72) ** 2).clip(0))
    width = np.maximum(body, 0.55 * (x - 0.35) * (x < 0.92))
    stripes = np.sin(rng.uniform(16, 26) * (x - 1.5 * y * y)).clip(0)[..., None] ** 2
    colour = rng.uniform([220, 90, 20], [255, 190, 80]) * (1 - stripes) + 245 * stripes
    colour *= (1 - 0.5 * (y / (width + 1e-3)) ** 2).clip(0)[..., None] * (np.hypot(x + 0.7, abs(y) - 0.1) > 0.04)[
        ..., None
    ]
    inside = ((width - abs(y)) * SIDE / 2).clip(0, 1)[..., None]
    return Image.fromarray(np.uint8(inside * colour + (1 - inside) * [15, 45, 75]))


def fish_tiles(work: Path) -> list[tuple[str, Image.Image]]:
    for seed in range(12):
        (folder := work / "fish" / str(seed)).mkdir(parents=True)
        for n in range(16):
            fish(seed, n * np.pi / 8).save(folder / f"{n}.png")
    weights, unseen = train(work / "fish", work / "fish.safetensors", iterations=600, cache=work), fish(99, None)
    moved = [LatentLinearAugment(1, 3, weights, motions=[f"motion-{n}"])(unseen) for n in (1, 2, 3)]
    return [("a class of your own", unseen), *((f"motion-{n}", tile) for n, tile in enumerate(moved, 1))]


def main() -> None:
    torch.manual_seed(0)
    portrait = Image.open(PORTRAIT).crop(HEAD)
    tiles = [("original", portrait), *((name, LatentLinearAugment(1, 4, motions=[name])(portrait)) for name in MOTIONS)]
    tiles += [("scenery=1", LatentLinearAugment(1, scenery=1)(portrait)) for _ in range(4)]
    with tempfile.TemporaryDirectory() as work:
        tiles += fish_tiles(Path(work))
    sheet = Image.new("RGB", (8 * (SIDE + 2), 2 * (SIDE + CAPTION)), "white")
    for number, (name, tile) in enumerate(tiles):
        x, y = number % 8 * (SIDE + 2), number // 8 * (SIDE + CAPTION)
        sheet.paste(tile.resize((SIDE, SIDE), Image.Resampling.LANCZOS), (x, y))
        ImageDraw.Draw(sheet).text((x + 4, y + SIDE + 2), name, "black", ImageFont.load_default(15))
    sheet.save(Path(__file__).with_name("motions.jpg"), quality=90)


if __name__ == "__main__":
    main()
