"""Write face boxes for `latent-augment train --boxes`, model-labelled with dlib's HOG detector.

    python weights/label_faces.py DATA boxes.csv

Needs dlib-bin and the `train` extra. Boxes are carried by optical flow through the frames where
the detector fails, which covers profiles.
"""

import csv
import sys
from pathlib import Path

import av
import cv2
import dlib
import numpy as np

LABELS_PER_SECOND = 3
SMALLEST_FACE = 80  # pixels, the detector's own limit
RAISE = 0.08  # of the side: the detector's box starts at the brows, and the head's centre is higher

Face = np.ndarray  # centre x, centre y, side

detector = dlib.get_frontal_face_detector()


def detect(grey: np.ndarray) -> list[Face]:
    """Faces from the largest down. The picture is enlarged only if none shows at its own size."""
    for zoom in (max(1.0, 2.5 * SMALLEST_FACE / min(grey.shape)), 2.0):
        found, _, _ = detector.run(cv2.resize(grey, None, fx=zoom, fy=zoom), 0, 0.1)
        faces = [np.array([r.dcenter().x, r.dcenter().y - RAISE * r.width(), r.width()]) / zoom for r in found]
        if faces:
            return sorted(faces, key=lambda face: -face[2])
    return []


def carry(face: Face, before: np.ndarray, after: np.ndarray) -> Face:
    """The face moved by the median optical flow inside it."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(before, after, None)
    left, top = np.maximum(face[:2] - face[2] / 3, 0).astype(int)
    right, bottom = (face[:2] + face[2] / 3).astype(int)
    inside = flow[top:bottom, left:right].reshape(-1, 2)
    return face + np.pad(np.median(inside, axis=0), (0, 1)) if len(inside) else face


def label_clip(path: Path) -> dict[int, Face]:
    """The largest face, by frame number."""
    with av.open(path) as container:
        stride = max(1, round(container.streams.video[0].average_rate / LABELS_PER_SECOND))
        frames = [frame.to_ndarray(format="gray").copy() for frame in container.decode(video=0)][::stride]
    faces = {n: found[0] for n, frame in enumerate(frames) if (found := detect(frame))}
    if not faces:
        return {}
    # The detector's sizes come in steps of 20%, so sizes near the clip's median are set to it.
    side = np.median([face[2] for face in faces.values()])
    faces = {n: np.append(f[:2], side if 0.75 < f[2] / side < 1.33 else f[2]) for n, f in faces.items()}
    for _ in range(3):
        for n, face in list(faces.items()):
            for neighbour in (n - 1, n + 1):
                if 0 <= neighbour < len(frames) and neighbour not in faces:
                    faces[neighbour] = carry(face, frames[n], frames[neighbour])
    return {n * stride: faces[n] for n in sorted(faces)}


def main(data: Path, out: Path) -> None:
    cv2.setNumThreads(0)
    with out.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["file", "frame", "x", "y", "width", "height"])
        for path in sorted(data.rglob("*")):
            if path.suffix == ".mp4":
                faces = list(label_clip(path).items())
            elif path.suffix == ".jpg":
                faces = [(0, face) for face in detect(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))]
            else:
                continue
            for frame, (x, y, side) in faces:
                box = np.round([x - side / 2, y - side / 2, side, side], 1)
                rows.writerow([path.relative_to(data).as_posix(), frame, *box])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
