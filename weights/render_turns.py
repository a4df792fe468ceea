"""Render short clips in which the people of the stills turn, nod, talk or smile, and add their boxes to the labels.

    python weights/render_turns.py DATA HEAD_MODEL meshes.npz labels.json FOLDER all-labels.json

The mean head of ICT-FaceKit is fitted to each face's mesh. Its depth moves the photo's own pixels as a rotation does,
while the shoulders and the scenery stay. Its expressions move them too.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from mesh_faces import SIDE, cut_face
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial.transform import Rotation

from latent_augment.files.pictures import read_picture, to_rgb

# The corners of the eyes and the mouth, the bridge, tip and foot of the nose, and the chin: of the 68, and in the mesh.
SHARED_POINTS = {36: 33, 39: 133, 42: 362, 45: 263, 48: 61, 54: 291, 27: 168, 30: 4, 33: 2, 8: 199}
SWEEPS = {"turn": (0, 10, 20, 30), "nod": (0, 7, 14, 21)}  # degrees
EXPRESSIONS = {"talk": {"jawOpen": 0.4}, "smile": {"mouthSmile_L": 1.0, "mouthSmile_R": 1.0}}
SHARES = {"turn": 0.85, "nod": 0.6, "talk": 0.4, "smile": 0.3}  # of the stills
STILLS_PER_FOLDER = 25  # `train` takes a folder for one person, and gives each a share of its batches
EVERY = 2  # of the stills: more would crowd out the real footage
FACE = 80  # pixels across the face's box in a clip
PIVOT = 7.5  # cm behind the eyes
WORST_FIT = 1.0  # RMS, in cm


def load_head(path: Path) -> np.ndarray:
    """The 68 landmarks and then the surface from the chin up: in cm from the pivot, with y down and z to the viewer."""
    model = np.load(path)
    vertices, marks = model["mean"] * [1, -1, 1], model["landmarks68"]
    vertices = vertices - vertices[marks[36:48]].mean(0) + [0, 0, PIVOT]
    corners = vertices[model["triangles"]]
    surface = np.vstack([vertices, corners.mean(1), (corners[:, 0] + corners[:, 1]) / 2])
    return np.vstack([vertices[marks], surface[surface[:, 1] < vertices[marks[8], 1] + 0.8]])


def load_expressions(path: Path) -> dict[str, np.ndarray]:
    """How far each of EXPRESSIONS moves the 68 landmarks, in the head's coordinates."""
    model = np.load(path)
    offsets = dict(zip(model["expression_names"], model["expression"][:, model["landmarks68"]], strict=True))
    return {kind: sum(offsets[n] * w for n, w in mix.items()) * [1, -1, 1] for kind, mix in EXPRESSIONS.items()}


def fit(head: np.ndarray, mesh: np.ndarray) -> np.ndarray | None:
    """The head's vertices and last its pivot, in pixels, or None if it does not fit the mesh."""
    own, seen = head[list(SHARED_POINTS)], mesh[list(SHARED_POINTS.values())]
    scale = np.sqrt(seen.var(0).sum() / own.var(0).sum())
    turn, misfit = Rotation.align_vectors((seen - seen.mean(0)) / scale, own - own.mean(0))
    shift = (seen.mean(0) - scale * turn.apply(own.mean(0))) * [1, 1, 0]
    return scale * turn.apply(np.vstack([head, [0, 0, 0]])) + shift if misfit < WORST_FIT * len(own) ** 0.5 else None


def depth_and_share(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth, and how much it takes part in the motion: fully on the head, and less and less around it."""
    depth, (x, y) = np.zeros((SIDE, SIDE), np.float32), vertices[:, :2].round().astype(int).clip(0, SIDE - 1).T
    np.maximum.at(depth, (y, x), vertices[:, 2].astype(np.float32))
    closed = cv2.morphologyEx(depth, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    depth = np.where(closed - depth > 0.1 * FACE, closed, depth)  # holes between the points, but not creases
    away, nearest = cv2.distanceTransformWithLabels(
        np.uint8(depth <= 0), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    depth = np.r_[0, depth[depth > 0]][nearest].astype(np.float32)
    return cv2.GaussianBlur(cv2.medianBlur(depth, 3), (0, 0), 0.6), cv2.GaussianBlur(
        np.exp(-np.square(away / (0.2 * FACE))), (0, 0), 2
    )


def turned(picture: np.ndarray, depth: np.ndarray, share: np.ndarray, pivot: float, degrees: float) -> np.ndarray:
    """The picture with the head turned to the right. What comes to lie behind something nearer is hidden."""
    y, x = np.indices(depth.shape, np.float32)
    angle = np.radians(degrees)
    moved = np.maximum.accumulate(x + share * ((x - pivot) * (np.cos(angle) - 1) + depth * np.sin(angle)), axis=1)
    sources = np.array([np.interp(x[0], row + 1e-4 * x[0], x[0]) for row in moved], np.float32)
    return cv2.remap(picture, sources, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def sweep(picture: np.ndarray, vertices: np.ndarray, kind: str, sign: int) -> list[tuple[np.ndarray, list[float]]]:
    """Frames and their boxes. Each direction is a turn to the right, in a picture that is transposed or mirrored."""
    axis, (depth, share) = int(kind == "nod"), depth_and_share(vertices[:-1])
    pivot = (SIDE - 1) / 2 + sign * (vertices[-1, axis] - (SIDE - 1) / 2)
    planes = [np.ascontiguousarray(plane.swapaxes(0, axis)[:, ::sign]) for plane in (picture, depth, share)]
    frames = []
    for degrees in SWEEPS[kind]:
        corner = (SIDE - FACE) / 2 + np.eye(2)[axis] * sign * 0.6 * depth.max() * np.sin(np.radians(degrees))
        frames.append((turned(*planes, pivot, degrees)[:, ::sign].swapaxes(0, axis), [*corner.round(1), FACE, FACE]))
    return frames


def expression(picture: np.ndarray, points: np.ndarray, shifts: np.ndarray) -> list[tuple[np.ndarray, list[float]]]:
    """Frames and their boxes, as the (68, 2) points go by `shifts`. The motion dies around the face."""
    places, ring = np.indices((SIDE, SIDE))[::-1].transpose(1, 2, 0), points[:27] + 0.5 * (points[:27] - points[30])
    frames, box = [], [(SIDE - FACE) / 2] * 2 + [FACE] * 2
    for share in (0, 0.5, 1):
        moved = LinearNDInterpolator(np.r_[points + share * shifts, ring], np.r_[share * shifts, 0 * ring], 0)
        sources = np.float32(places - cv2.GaussianBlur(moved(places), (0, 0), 1))
        frames.append((cv2.remap(picture, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), box))
    return frames


def write_clip(path: Path, frames: list[np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg", 3, {"qmax": "2"}, width=SIDE, height=SIDE, pix_fmt="yuvj444p")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())


def fitted_stills(data: Path, meshes: Path, head: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Some of the stills that the head fits: each one's number, its picture around the face, and the head in it."""
    found = np.load(meshes)
    stills = list(zip(found["names"], found["boxes"], found["meshes"], strict=True))
    for n, (name, box, mesh) in enumerate(stills[::EVERY]):
        picture, matrix = cut_face(to_rgb(read_picture(data / name)), box, FACE)
        if (vertices := fit(head, mesh * matrix[0, 0] + [*matrix[:, 2], 0])) is not None:
            yield n, picture, vertices


def main(data: Path, head_model: Path, meshes: Path, labels: Path, folder: Path, out: Path) -> None:
    cv2.setNumThreads(0)
    coco, rng = json.loads(labels.read_text()), np.random.default_rng(0)
    head, expressions = load_head(head_model), load_expressions(head_model)
    for n, picture, vertices in fitted_stills(data, meshes, head):
        to_picture = np.linalg.lstsq(np.c_[head[:68], np.ones(68)], vertices[:68, :2])[0][:3]
        for kind in (kind for kind, share in SHARES.items() if rng.random() < share):
            name = f"turns-{n // STILLS_PER_FOLDER}/{kind}-{n}.mkv"
            if kind in SWEEPS:
                frames = sweep(picture, vertices, kind, rng.choice([-1, 1]))
            else:
                frames = expression(picture, vertices[:68, :2], expressions[kind] @ to_picture)
            write_clip(folder / name, [frame for frame, _ in frames])
            for number, (_, box) in enumerate(frames):
                coco["images"].append({"id": (key := len(coco["images"])), "file_name": name, "frame_id": number})
                coco["annotations"].append({"id": key, "image_id": key, "category_id": 1, "bbox": box})
    out.write_text(json.dumps(coco))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
