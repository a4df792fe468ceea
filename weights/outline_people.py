"""Turn the face boxes into COCO labels, and add the person's outline to some, model-labelled with SAM 2.1.

    python weights/outline_people.py DATA boxes.csv labels.json

The box stays that of the face. The outline covers hair, neck and body too.
"""

import csv
import itertools
import json
import sys
from pathlib import Path

import av
import numpy as np
from pycocotools import mask as run_lengths

from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.footage.teachers.segmenter import load_segmenter, segment

# The face, hair, neck and chest, in face sizes from the face's centre.
PROMPT = np.array([[0, 0], [0, -0.68], [-0.3, -0.58], [0.3, -0.58], [0, 0.7], [-0.5, 1.15], [0.5, 1.15]])
# One in so many boxes is outlined. Studio pictures are much alike, and interviews are not.
EVERY = {"stills/congress": 3, "stills/london": 7, "clips/pointing": 50, "clips/london": 1000, "clips/grid": 14, "": 11}


def read_frame(path: Path, number: int) -> np.ndarray:
    if path.suffix != ".mp4":
        return to_rgb(read_picture(path))
    with av.open(path) as container:
        return next(itertools.islice(container.decode(video=0), number, None)).to_ndarray(format="rgb24")


def main(data: Path, boxes: Path, out: Path) -> None:
    teacher, images, annotations = load_segmenter(), [], []
    for n, row in enumerate(csv.DictReader(boxes.read_text().splitlines())):
        box = [float(row[name]) for name in ("x", "y", "width", "height")]
        images.append({"id": n, "file_name": row["file"], "frame_id": int(row["frame"])})
        annotations.append({"id": n, "image_id": n, "category_id": 1, "bbox": box})
        if n % next(every for start, every in EVERY.items() if row["file"].startswith(start)) == 0:
            frame = read_frame(data / row["file"], int(row["frame"]))
            points = (PROMPT + 0.5) * box[2] + box[:2]
            points = points[((points > 0) & (points < frame.shape[1::-1])).all(1)]
            if (mask := segment(teacher, frame, points, 1.8 * box[2])) is not None:
                packed = run_lengths.encode(np.asfortranarray(mask))
                annotations[-1]["segmentation"] = packed | {"counts": packed["counts"].decode()}
    out.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]})
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
