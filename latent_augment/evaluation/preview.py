"""Each motion at rising steps, as a sheet or an animation."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from latent_augment.augment.draw import Moves
from latent_augment.datasets.marks import Marks
from latent_augment.errors import FootageError, LatentAugmentError
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.functional import Augmenter, warp_images
from latent_augment.geometry.devices import CPU
from latent_augment.model.base import Model

PORTRAIT = Path(__file__).parents[1] / "assets" / "astronaut.jpg"
STEPS = (0.0, 1.0, 2.0, 4.0, 8.0)
TILE = 192
CAPTION = 22  # pixels of text above each tile
SURROUNDINGS = 2.2  # object sizes across a tile
GIF_FRAMES, GIF_COLUMNS = 8, 5


class Sample(NamedTuple):
    picture: np.ndarray  # RGB
    box: np.ndarray  # xyxy, around the object
    marks: Marks | None = None


def motion_strip(model: Model, sample: Sample, motion: str, steps: Sequence[float]) -> list[Image.Image]:
    """Tiles of the object, moved by each number of steps, without noise."""
    tile, count = _tile(sample), len(steps)
    images = torch.from_numpy(tile.picture).permute(2, 0, 1).repeat(count, 1, 1, 1)
    windows = model.windows(images, torch.tensor(tile.box).expand(count, 1, 4))
    number, noise = np.full((count, 1), model.motion_numbers([motion])), np.zeros((count, 1, model.noise_size), "f")
    warp = model.edit(images, windows, Moves(number, np.array(steps)[:, None], noise).to(CPU))
    tiles = []
    for n, (k, moved) in enumerate(zip(steps, warp_images(images, warp), strict=True)):
        marks = tile.marks and tile.marks.moved(replace(warp, windows=windows[n, None], fields=warp.fields[n, None]))
        tiles.append(_drawn(moved.permute(1, 2, 0).numpy() if k else tile.picture, marks))
    return tiles


def write_preview(
    images: Sequence[Path], out: Path, labels: Path | None, steps: Any, motions: Any, **settings: Any
) -> None:
    """A row for each picture and motion and a column for each step; or, to a .gif, each motion there and back.

    `settings` are an `Augmenter`'s. A model without motions shows new scenery in each column.
    """
    if out.suffix.lower() not in (".gif", ".jpeg", ".jpg", ".png", ".webp"):
        raise LatentAugmentError(f"Cannot write a preview to {out}. End the name in .png, .jpg, .webp or .gif.")
    paths = images or [PORTRAIT]
    if out.exists() and any(out.samefile(path) for path in paths):
        raise LatentAugmentError(f"{out} is one of the pictures to preview. Choose another --out.")
    still = Augmenter(1, 0, **settings)
    if not (model := still.model()).motions:
        still = still.replace(scenery=1)
    (still.replace(steps=None, motions=motions) if motions else still).check()
    if animated := out.suffix.lower() == ".gif":
        steps = np.linspace(0, max(steps), GIF_FRAMES).tolist()
    strips, generator = [], torch.Generator().manual_seed(0)
    for sample in (_sample(still, path, labels) for path in paths):
        for motion in motions or model.motions:
            strips.append((motion, motion_strip(model, _swapped(sample, still, generator), motion, steps)))
        if not model.motions:
            tiles = (_tile(_swapped(sample, still, generator) if k else sample) for k in steps)
            strips.append(("scenery", [_drawn(tile.picture, tile.marks) for tile in tiles]))
    out.parent.mkdir(parents=True, exist_ok=True)
    if animated:
        frames = [grid([(name, tiles[n]) for name, tiles in strips], GIF_COLUMNS) for n in range(len(steps))]
        frames[0].save(out, save_all=True, append_images=frames[1:] + frames[-2:0:-1], duration=90, loop=0)
    else:
        captions = [f"  steps={k:g}" * bool(model.motions) for k in steps]
        cells = [(name + text, tile) for name, tiles in strips for text, tile in zip(captions, tiles, strict=True)]
        grid(cells, len(steps)).save(out)


def _sample(augmenter: Augmenter, path: Path, labels: Path | None) -> Sample:
    try:
        picture = to_rgb(read_picture(path))
    except FootageError as error:
        raise FootageError(f"{path}: {error}.") from None
    marks = None
    if labels:
        from latent_augment.datasets.formats.opening import open_labels

        path, labels = (Path(os.path.abspath(given)) for given in (path, labels))
        marks = open_labels(labels, Path(path.anchor), [path]).entries[path].marks((picture.shape[1], len(picture)))
    if not (boxes := augmenter.find(**_arguments(picture, marks))).any():
        hint = "Give a picture of its class, or --region full for a tight crop."
        raise LatentAugmentError(f"The model finds no object in {path.name}. {hint}")
    return Sample(picture, boxes[0, 0].numpy(), marks)


def _arguments(picture: np.ndarray, marks: Marks | None) -> dict[str, Any]:
    labels = marks.as_labels((picture.shape[1], len(picture))) if marks else {}
    return {"images": torch.from_numpy(picture).permute(2, 0, 1)[None], **labels}


def _swapped(sample: Sample, still: Augmenter, generator: torch.Generator) -> Sample:
    given = _arguments(sample.picture, sample.marks)
    images = warp_images(given["images"], still.warp(draw=still.draw(1, generator), **given))
    return sample._replace(picture=images[0].permute(1, 2, 0).numpy())


def _tile(sample: Sample) -> Sample:
    """The object with some surroundings, at a tile's size."""
    picture, box, marks = sample
    reach, centre = SURROUNDINGS / 2 * max(box[2:] - box[:2]), (box[:2] + box[2:]) / 2
    low = np.maximum(centre - reach, 0).astype(int)
    high = np.minimum(np.ceil(centre + reach), picture.shape[1::-1]).astype(int)
    scale = TILE / max(high - low)
    area, size = (*low.tolist(), *high.tolist()), np.maximum(((high - low) * scale).round().astype(int), 1).tolist()
    crop = np.array(Image.fromarray(picture).crop(area).resize(size, Image.Resampling.LANCZOS))
    if marks:
        masks = [np.array(Image.fromarray(mask != 0).crop(area).resize(size)) for mask in marks.masks]
        boxes, points = (marks.boxes - np.tile(low, 2)) * scale, (marks.points + 0.5 - low) * scale - 0.5
        marks = Marks(boxes, points, [(polygon - low) * scale for polygon in marks.polygons], masks)
    return Sample(crop, (box - np.tile(low, 2)) * scale, marks)


def _drawn(picture: np.ndarray, marks: Marks | None) -> Image.Image:
    tile, marks = Image.fromarray(picture), marks or Marks()
    if marks.masks:
        tile.paste("magenta", mask=Image.fromarray(np.any(marks.masks, 0) * np.uint8(80)))
    pen = ImageDraw.Draw(tile)
    for polygon in marks.polygons:
        pen.polygon((polygon - 0.5).ravel().tolist(), outline="magenta")
    for box in marks.boxes[(marks.boxes[:, 2:] > marks.boxes[:, :2]).all(1)]:
        pen.rectangle((box - 0.5).tolist(), outline="lime")
    for point in marks.points[np.isfinite(marks.points).all(1)]:
        pen.ellipse([*(point - 1.5), *(point + 1.5)], "cyan")
    return tile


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
