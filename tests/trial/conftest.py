import json

import numpy as np
import pytest
from PIL import Image
from synthetic import texture


def disc(n, side=64, radius=15, cluttered=False):
    """A striped disc somewhere in a picture, its mask and its centre."""
    centre = np.random.default_rng(n).integers(radius + 2, side - radius - 2, 2)
    y, x = np.indices((side, side))
    mask = np.hypot(x - centre[0], y - centre[1]) < radius
    behind = texture(n, side, side) if cluttered else np.zeros((side, side, 3), np.uint8)
    return np.where(mask[..., None], np.uint8(x // 3 % 2 * 255)[..., None], behind), mask, centre


@pytest.fixture
def write(tmp_path):
    """Writes discs with labels in some format, and gives the folder."""

    def write(kind, count=8, name="set", first=0, recordings=1, **options):
        folder, images, annotations, rows = tmp_path / name, [], [], {}
        for n in range(first, first + count):
            image, mask, (x, y) = disc(n, **options)
            place = {"classes": f"class{n % 2}", "yolo": "images", "project": f"labeled-data/r{n % recordings}"}
            (path := folder / place.get(kind, "") / f"{n}.jpg").parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path, quality=95)
            if kind == "masks":
                Image.fromarray(np.uint8(mask) * 255).save(path.with_suffix(".png"))
            if kind == "yolo":
                (folder / "labels").mkdir(exist_ok=True)
                box = np.array([x + 0.5, y + 0.5, mask.any(0).sum(), mask.any(1).sum()]) / len(mask)
                (folder / f"labels/{n}.txt").write_text(" ".join(map(str, [0, *box])))
            images.append({"id": n, "file_name": path.name})
            for shift in (0, 2):  # two individuals
                points = [int(x) - 9, int(y) + shift, 2, int(x) + 9, int(y), 2, 0, 0, 0]
                annotations.append({"id": len(annotations), "image_id": n, "keypoints": points})
            rows.setdefault(path.parent, []).append(f"{path.name},{x - 9},{y},{x + 9},{y}\n")
        if kind == "coco":
            (folder / "labels.json").write_text(json.dumps({"images": images, "annotations": annotations}))
        for recording, lines in rows.items() if kind == "project" else ():
            head = "scorer,a,a,a,a\nbodyparts,l,l,r,r\ncoords,x,y,x,y\n"
            (recording / "CollectedData_a.csv").write_text(head + "".join(lines))
        return folder

    return write
