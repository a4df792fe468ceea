"""Collect the faceless pictures that the face locator learns to ignore, from Debian's packages.

    python weights/collect_backgrounds.py FOLDER

They are wallpapers, and collages of Tux Paint's photos of animals and things.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

PACKAGES = (
    "lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 mate-backgrounds plasma-workspace-wallpapers ukui-wallpapers "
    "tuxpaint-data tuxpaint-stamps-default"
)
STAMPS = ("animals", "animals", "clothes", "food", "hobbies", "household", "plants", "sports", "vehicles")
COLLAGES, SIDE = 240, 640


def collage(wallpaper: Image.Image, stamps: list[Path], rng: random.Random) -> Image.Image:
    """Nine things, on the wallpaper or on a plain grey."""
    plain = Image.new("RGB", (SIDE, SIDE), (rng.choice([20, 20, 128, 240]),) * 3)
    sheet, cell = ImageOps.fit(wallpaper, plain.size) if rng.random() < 0.6 else plain, SIDE // 3
    for n, path in enumerate(rng.sample(stamps, 9)):
        stamp = ImageOps.contain(Image.open(path).convert("RGBA"), (round(cell * rng.uniform(0.9, 1.7)),) * 2)
        sheet.paste(
            stamp, (n % 3 * cell + (cell - stamp.width) // 2, n // 3 * cell + (cell - stamp.height) // 2), stamp
        )
    return sheet


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(["apt-get", "download", *PACKAGES.split()], cwd=work, check=True)
        for package in Path(work).glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, work], check=True)
        share, rng = Path(work, "usr/share"), random.Random(0)
        files = [*share.glob("backgrounds/**/*.jpg"), *share.glob("tuxpaint/templates/*.jpg")]
        files += [min(folder.iterdir()) for folder in share.glob("wallpapers/*/contents/images")]  # one size of each
        pictures = [ImageOps.contain(Image.open(f).convert("RGB"), (SIDE, SIDE)) for f in sorted(files) if f.is_file()]
        stamps = [path for kind in STAMPS for path in sorted(share.glob(f"tuxpaint/stamps/{kind}/**/*.png"))]
        pictures += [collage(wallpaper, stamps, rng) for wallpaper in rng.choices(pictures, k=COLLAGES)]
    for n, picture in enumerate(pictures):
        picture.save(out / f"{n}.jpg", quality=92)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
