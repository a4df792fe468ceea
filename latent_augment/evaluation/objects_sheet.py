"""What was taken for the object, on frames from all over the footage, so that a wrong run can be stopped early."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from latent_augment.evaluation.preview import TILE, grid
from latent_augment.files.atomic import atomic_write
from latent_augment.footage.track import Footage

CELLS, COLUMNS = 24, 6


def write_objects_sheet(path: Path, footage: Footage) -> None:
    frames = [(track, n) for track in footage.tracks for n in range(len(track))]
    cells = []
    for track, n in (frames[at] for at in np.unique(np.linspace(0, len(frames) - 1, CELLS).astype(int))):
        picture = Image.fromarray(track.frame(n))
        ImageDraw.Draw(picture).rectangle(track.boxes[n].tolist(), outline="lime", width=max(picture.size) // 96 + 1)
        picture.thumbnail((TILE, TILE))
        cells.append((track.name[-26:], picture))
    with atomic_write(path) as file:
        grid(cells, COLUMNS).save(file, "jpeg", quality=85)
