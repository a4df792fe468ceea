"""What was taken for the object, on frames from all over the footage, so that a wrong run can be stopped early."""

from pathlib import Path

from PIL import Image, ImageDraw

from latent_augment.evaluation.preview import TILE, grid
from latent_augment.files.atomic import atomic_write
from latent_augment.footage.track import Footage, evenly

CELLS, COLUMNS = 24, 6


def write_objects_sheet(path: Path, footage: Footage) -> None:
    tracks = footage.tracks or footage.stills
    frames = [(track, n) for track in tracks for n in range(len(track))]
    frames, cells = [(track, n) for track, n in frames if track.own_outline(n)] or frames, []
    for track, n in (frames[at] for at in evenly(len(frames), CELLS)):
        picture = Image.fromarray(track.frame(n))
        if outline := track.own_outline(n):
            picture.paste("magenta", mask=Image.fromarray(outline.mask // 3))
        ImageDraw.Draw(picture).rectangle(track.boxes[n].tolist(), outline="lime", width=max(picture.size) // 96 + 1)
        picture.thumbnail((TILE, TILE))
        cells.append((track.name[-26:], picture))
    with atomic_write(path) as file:
        grid(cells, COLUMNS).save(file, "jpeg", quality=85)
