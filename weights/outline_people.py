"""Turn the face boxes into COCO labels with the person's outline, model-labelled with MediaPipe's Selfie Segmentation.

    python weights/outline_people.py DATA boxes.csv labels.json

The box stays that of the face. The outline covers hair, neck and body too.
"""

import csv
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from mesh_faces import load_net

from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.footage.tracking.outlines import pack

NET, SIDE = "selfie_segmentation/selfie_segmentation", 256
REACH = 2.2  # face sizes from the face's centre
MOST_DOUBT = 0.3  # pixels of which the net is unsure, as a share of the person's
EVERY = 3  # of a clip's boxes


def frames(path: Path) -> Iterator[np.ndarray]:
    if path.suffix != ".mp4":
        yield to_rgb(read_picture(path))
        return
    with av.open(path) as container:
        yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def outline(net: cv2.dnn.Net, frame: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """The mask of the person around an xywh box. None if the net is unsure."""
    centre = box[:2] + box[2:] / 2
    low, high = (np.clip(centre + way * REACH * box[2], 0, frame.shape[1::-1]).astype(int) for way in (-1, 1))
    area, chance = np.s_[low[1] : high[1], low[0] : high[0]], np.zeros(frame.shape[:2], np.float32)
    net.setInput(cv2.dnn.blobFromImage(frame[area], 1 / 255, (SIDE, SIDE)))
    chance[area] = cv2.resize(net.forward().squeeze(), (high - low).tolist())
    regions = cv2.connectedComponents(np.uint8(chance > 0.5))[1]
    mask = regions == (own := regions[int(centre[1]), int(centre[0])])
    return mask if own and (abs(chance - 0.5) < 0.4).sum() < MOST_DOUBT * mask.sum() else None


def main(data: Path, boxes: Path, out: Path) -> None:
    cv2.setNumThreads(0)
    net, images, annotations = load_net(NET), [], []
    for name, rows in itertools.groupby(csv.DictReader(boxes.read_text().splitlines()), lambda row: row["file"]):
        pictures = list(frames(data / name))
        for n, row in enumerate(rows):
            box, key = [float(row[part]) for part in ("x", "y", "width", "height")], len(images)
            images.append({"id": key, "file_name": name, "frame_id": int(row["frame"])})
            annotations.append({"id": key, "image_id": key, "category_id": 1, "bbox": box})
            if n % EVERY == 0 and (mask := outline(net, pictures[int(row["frame"])], np.array(box))) is not None:
                packed = pack(mask)
                annotations[-1]["segmentation"] = packed | {"counts": packed["counts"].decode()}
    out.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "face"}]})
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
