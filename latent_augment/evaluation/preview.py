"""Each motion at rising steps, as a sheet or an animation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from latent_augment.augment.draw import Moves
from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.functional import warp_images
from latent_augment.geometry.devices import CPU
from latent_augment.model.base import Model
from latent_augment.model.loading import Weights, load_model

PORTRAIT = Path(__file__).parents[1] / "assets" / "astronaut.jpg"
STEPS = (0.0, 1.0, 2.0, 4.0, 8.0)
TILE = 192
CAPTION = 22  # pixels of text above each tile
SURROUNDINGS = 2.2  # object sizes across a tile
GIF_FRAMES, GIF_COLUMNS = 8, 5


def motion_strip(model: Model, picture: np.ndarray, box: np.ndarray, motion: str, steps: Sequence) -> list[Image.Image]:
    """Tiles of the object in an RGB picture's xyxy box, moved by each number of steps, without noise."""
    reach = SURROUNDINGS / 2 * max(box[2:] - box[:2])
    centre = (box[:2] + box[2:]) / 2
    left, top = np.maximum(centre - reach, 0).astype(int)
    right, bottom = np.minimum(np.ceil(centre + reach), picture.shape[1::-1]).astype(int)
    scale = TILE / max(right - left, bottom - top)
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    crop = Image.fromarray(picture[top:bottom, left:right]).resize(size, Image.Resampling.LANCZOS)
    count = len(steps)
    images = torch.from_numpy(np.array(crop)).permute(2, 0, 1).repeat(count, 1, 1, 1)
    windows = model.windows(images, torch.tensor((box - [left, top, left, top]) * scale).expand(count, 1, 4))
    number, noise = np.full((count, 1), model.motion_numbers([motion])), np.zeros((count, 1, model.noise_size), "f")
    moved = warp_images(images, model.edit(images, windows, Moves(number, np.array(steps)[:, None], noise).to(CPU)))
    return [Image.fromarray(tile.permute(1, 2, 0).numpy()) if k else crop for k, tile in zip(steps, moved, strict=True)]


def write_preview(images: Sequence[Path], out: Path, weights: Weights, steps: Any, motions: Any, region: str) -> None:
    """A row for each picture and motion and a column for each step; or, to a .gif, each motion there and back."""
    if out.suffix.lower() not in (".gif", ".jpeg", ".jpg", ".png", ".webp"):
        raise LatentAugmentError(f"Cannot write a preview to {out}. End the name in .png, .jpg, .webp or .gif.")
    paths = images or [PORTRAIT]
    if out.exists() and any(out.samefile(path) for path in paths):
        raise LatentAugmentError(f"{out} is one of the pictures to preview. Choose another --out.")
    model = load_model(weights, CPU)
    model.motion_numbers(motions)
    animated = out.suffix.lower() == ".gif"
    if animated:
        steps = np.linspace(0, max(steps), GIF_FRAMES).tolist()
    strips = [
        (motion, motion_strip(model, picture, box, motion, steps))
        for picture, box in (_sample(model, path, region) for path in paths)
        for motion in motions or model.motions
    ]
    out.parent.mkdir(parents=True, exist_ok=True)
    if animated:
        frames = [grid([(name, tiles[n]) for name, tiles in strips], GIF_COLUMNS) for n in range(len(steps))]
        frames[0].save(out, save_all=True, append_images=frames[1:] + frames[-2:0:-1], duration=90, loop=0)
    else:
        cells = [(f"{name}  k={k:g}", tile) for name, tiles in strips for k, tile in zip(steps, tiles, strict=True)]
        grid(cells, len(steps)).save(out)


def _sample(model: Model, path: Path, region: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        picture = to_rgb(read_picture(path))
    except FootageError as error:
        raise FootageError(f"{path}: {error}.") from None
    if region == "full":
        return picture, np.array([0, 0, picture.shape[1], picture.shape[0]], float)
    boxes = model.locate_in_array(picture)
    if not boxes.any():
        hint = "Give a picture of its class, or --region full for a tight crop."
        raise LatentAugmentError(f"The model finds no object in {path.name}. {hint}")
    return picture, boxes[0]


def grid(cells: Sequence[tuple[str, Image.Image]], columns: int) -> Image.Image:
    columns = min(columns, len(cells))
    width, height = TILE + 2, TILE + CAPTION
    sheet = Image.new("RGB", (columns * width, -(-len(cells) // columns) * height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for n, (caption, tile) in enumerate(cells):
        x, y = n % columns * width, n // columns * height
        pen.text((x + 2, y + 4), caption, fill="black", font=font)
        sheet.paste(tile, (x + (width - tile.width) // 2, y + CAPTION))
    return sheet
