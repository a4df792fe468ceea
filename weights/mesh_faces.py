"""Write a 3-D mesh and a depth map for the face in each still, model-labelled with MediaPipe's Face Mesh.

    python weights/mesh_faces.py DATA labels.json meshes.npz FOLDER

The meshes are in the stills' pixels, with z to the viewer. The folder is for `latent-augment train --depths`.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator

from latent_augment.files.pictures import read_picture, to_rgb

# Only nets are taken from this wheel, and OpenCV runs them.
WHEEL = "mediapipe==0.10.21 --no-deps --python-version 3.12 --platform manylinux_2_28_x86_64"
NET = "face_landmark/face_landmark"
SIDE, FACE = 192, 112  # pixels across the net's input, and across the face's box in it
LEAST_LOGIT = 5.0  # of the net's score that it sees a face
CELLS = 48  # of a depth map, across the face's box


def load_net(name: str) -> cv2.dnn.Net:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", folder, *WHEEL.split()], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return cv2.dnn.readNetFromTFLite(wheel.extract(f"mediapipe/modules/{name}.tflite", folder))


def cut_face(picture: np.ndarray, box: np.ndarray, face: int) -> tuple[np.ndarray, np.ndarray]:
    """A square with the xywh box `face` pixels wide in its middle, and the matrix that takes the picture there."""
    zoom = face / box[2]
    matrix = np.c_[zoom * np.eye(2), (SIDE - face) // 2 - zoom * box[:2]]
    return cv2.warpAffine(picture, matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), matrix


def find_mesh(net: cv2.dnn.Net, picture: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    square, matrix = cut_face(picture, box, FACE)
    net.setInput(cv2.dnn.blobFromImage(square, 1 / 255))
    logit, points = sorted(net.forward(net.getUnconnectedOutLayersNames()), key=np.size)
    mesh = (points.reshape(-1, 3) - [*matrix[:, 2], 0]) * [1, 1, -1] / matrix[0, 0]
    return mesh if logit.item() > LEAST_LOGIT else None


def depth_map(mesh: np.ndarray, size: tuple[int, ...], box: np.ndarray) -> np.ndarray:
    """Distances in widths of the picture, and NaN off the face."""
    counts = [round(side * CELLS / box[2]) for side in size]
    y, x = ((np.arange(count) + 0.5) * side / count - 0.5 for count, side in zip(counts, size, strict=True))
    return LinearNDInterpolator(mesh[:, :2], -mesh[:, 2] / size[1])(*np.meshgrid(x, y)).astype(np.float16)


def main(data: Path, labels: Path, out: Path, folder: Path) -> None:
    cv2.setNumThreads(0)
    coco, net, found = json.loads(labels.read_text()), load_net(NET), []
    faces = Counter(image["file_name"] for image in coco["images"])
    for image, annotation in zip(coco["images"], coco["annotations"], strict=True):
        name, box = image["file_name"], np.array(annotation["bbox"])
        if name.startswith("stills/") and faces[name] == 1:
            picture = to_rgb(read_picture(data / name))
            if (mesh := find_mesh(net, picture, box)) is not None:
                (file := (folder / name).with_suffix(".npy")).parent.mkdir(parents=True, exist_ok=True)
                np.save(file, depth_map(mesh, picture.shape[:2], box))
                found.append((name, box, mesh))
    names, boxes, meshes = zip(*found, strict=True)
    np.savez(out, names=names, boxes=boxes, meshes=meshes)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
