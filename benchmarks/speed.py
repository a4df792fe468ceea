"""Time the transform beside each host's own elastic transforms, in turn and on one thread.

python benchmarks/speed.py                      # everything on the CPU, as a Markdown table
python benchmarks/speed.py albumentations --csv speed.csv --own cows.safetensors cow.jpg
python benchmarks/speed.py batches --device cuda
"""

import argparse
import csv
import importlib.util
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

from latent_augment import AugmentedLoader
from latent_augment.datasets.apply import apply_to_folder
from latent_augment.files.folders import STOCK_SCENERY
from latent_augment.functional import Augmenter, NoObjectWarning
from latent_augment.transforms.torchvision import LatentLinearAugment

OURS: dict[str, Any] = {"p": 1, "steps": 2}
Call = Callable[[], Any]


class Case(NamedTuple):
    name: str
    ours: Call
    peer_name: str = ""
    peer: Call | None = None
    images: int = 1


def portrait(side: int, area: tuple[int, ...] = (150, 45, 305, 200)) -> Image.Image:
    """By default a face that fills the picture as in a typical crop, so that nearly every pixel moves."""
    with Image.open(str(files("latent_augment") / "assets/astronaut.jpg")) as image:
        return image.crop(area).resize((side, side))


def labels(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mask, two boxes and 68 keypoints."""
    rng = np.random.default_rng(0)
    boxes = np.float32([[0.2, 0.2, 0.8, 0.8], [0.3, 0.3, 0.5, 0.45]]) * side
    return rng.integers(5, size=(side, side), dtype=np.uint8), boxes, np.float32(rng.uniform(0.2, 0.8, (68, 2)) * side)


def albumentations_cases(_: str, own: Sequence[str] = ()) -> Iterator[Case]:
    import albumentations as A
    import cv2

    from latent_augment.transforms.albumentations import LatentLinearAugment

    cv2.setNumThreads(0)
    peers = {
        "Elastic": A.ElasticTransform(p=1),
        "ThinPlateSpline": A.ThinPlateSpline(p=1),
        "quickest Elastic": A.ElasticTransform(alpha=50, sigma=10, approximate=True, same_dxdy=True, p=1),
    }

    def case(name: str, peer: str, data: dict[str, Any], settings: dict | None = None, **formats: Any) -> Case:
        transforms = LatentLinearAugment(**OURS, **settings or {}), peers[peer]
        ours, theirs = (partial(A.Compose([transform], **formats), **data) for transform in transforms)
        return Case(f"albumentations, {name}", ours, peer, theirs)

    def picture(path: Any) -> dict[str, np.ndarray]:
        with Image.open(str(path)) as image:
            return {"image": np.array(image.convert("RGB").resize((224, 224)))}

    yield case("224 px loose photo", "Elastic", {"image": np.array(portrait(224, (0, 0, 512, 512)))})
    yield case("224 px without a face", "Elastic", picture(STOCK_SCENERY / "forest-1.jpg"))
    if own:
        yield case("224 px of another class", "Elastic", picture(own[1]), {"weights": own[0]})
    sizes = [(side, "Elastic") for side in (48, 112, 224)] + [(224, "ThinPlateSpline")]
    for side, peer in sizes + [(side, "quickest Elastic") for side in (224, 512, 1024, 3464)]:
        yield case(f"{side} px uint8", peer, {"image": np.array(portrait(side))})
    image, (mask, boxes, points) = np.array(portrait(224)), labels(224)
    yield case("224 px float", "Elastic", {"image": np.float32(image / 255)})
    data = {"image": image, "mask": mask, "bboxes": boxes, "keypoints": points}
    formats = {"bbox_params": A.BboxParams("pascal_voc"), "keypoint_params": A.KeypointParams("xy")}
    yield case("224 px uint8, labels", "Elastic", data, **formats)
    yield case("224 px uint8, scenery=1", "Elastic", {"image": image}, {"scenery": 1})
    yield Case("albumentations, skipped by the coin", partial(LatentLinearAugment(p=1e-9), image=image))


def crowd_cases(_: str) -> Iterator[Case]:
    """Each doubling of the boxes should double the time, and no more."""
    group = v2.functional.pil_to_tensor(portrait(160)).repeat(1, 4, 4)
    for count, region in ((100, "auto"), (150, "boxes"), (300, "boxes"), (600, "boxes")):
        rng = np.random.default_rng(0)
        corners, sides = rng.uniform(0, 580, (count, 2)), rng.uniform(20, 60, (count, 2))
        boxes = tv_tensors.BoundingBoxes(np.float32(np.c_[corners, sides]), format="XYWH", canvas_size=(640, 640))
        transform = LatentLinearAugment(**OURS, region=region)
        yield Case(f"torchvision, 640 px, 16 faces, {count} boxes, region={region}", partial(transform, group, boxes))
    yield Case("torchvision, 640 px, 16 faces, no boxes", partial(LatentLinearAugment(**OURS), group))


def torchvision_cases(_: str) -> Iterator[Case]:
    def case(name: str, *inputs: Any) -> Case:
        ours, peer = (partial(v2.Compose([t]), *inputs) for t in (LatentLinearAugment(**OURS), v2.ElasticTransform()))
        return Case(f"torchvision, {name}", ours, "Elastic", peer)

    for side in (48, 224, 1024):
        yield case(f"{side} px uint8", tv_tensors.Image(portrait(side)))
    image, (mask, boxes, points) = tv_tensors.Image(portrait(224)), labels(224)
    yield case("224 px PIL", portrait(224))
    yield case("224 px float", image / 255)
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(224, 224))
    points = tv_tensors.KeyPoints(points, canvas_size=(224, 224))
    yield case("224 px uint8, labels", image, tv_tensors.Mask(mask), boxes, points)
    yield Case("torchvision, skipped by the coin", partial(LatentLinearAugment(p=1e-9), image))


def batch_cases(device: str) -> Iterator[Case]:
    import kornia.augmentation as K

    from latent_augment.transforms.kornia import LatentLinearAugment

    transforms = LatentLinearAugment(**OURS), K.RandomElasticTransform(p=1)
    roles = ["image", "mask", "boxes", "keypoints"]
    sample = [v2.functional.pil_to_tensor(portrait(224)), *map(torch.from_numpy, labels(224))]
    for count in (1, 16, 256):
        batch = [torch.stack([item] * count).to(device) for item in sample]
        floats = batch[0] / 255, batch[1][:, None].float()
        for name, keys in (("", ["input"]), (", mask", ["input", "mask"])):  # its elastic refuses boxes and keypoints
            ours, peer = (
                partial(K.AugmentationSequential(t, data_keys=keys), *floats[: len(keys)]) for t in transforms
            )
            yield Case(f"kornia, {count} x 224 px float{name}", ours, "Elastic", peer, count)
        for name, items in (("", 1), (", labels", 4)):
            augment = partial(AugmentedLoader([], roles[:items], **OURS).augment, batch[:items])
            yield Case(f"AugmentedLoader, {count} x 224 px uint8{name}", augment, images=count)


def collate(transform: Callable[[Any], Any], images: list[Any]) -> torch.Tensor:
    return torch.stack([transform(image) for image in images])


def loader_cases(_: str) -> Iterator[Case]:
    photos = [tv_tensors.Image(portrait(224))] * 128
    ours, peer = (
        partial(list, DataLoader(photos, 16, num_workers=2, collate_fn=partial(collate, transform)))
        for transform in (LatentLinearAugment(**OURS), v2.ElasticTransform())
    )
    yield Case("DataLoader, 2 workers, 224 px uint8", ours, "Elastic", peer, len(photos))


def apply_cases(_: str) -> Iterator[Case]:
    count, photo = 256, portrait(512)
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as destination:
        for number in range(count):
            photo.save(Path(source, f"{number}.jpg"))
        run = partial(
            apply_to_folder, Path(source), Path(destination), Augmenter(**OURS), overwrite=True, progress=False
        )
        yield Case(f"apply, {os.cpu_count()} cores, 512 px JPEG", run, "one worker", partial(run, workers=1), count)


SUITES = {
    "albumentations": albumentations_cases,
    "torchvision": torchvision_cases,
    "crowds": crowd_cases,
    "batches": batch_cases,
    "loader": loader_cases,
    "apply": apply_cases,
}


def milliseconds(case: Case, seconds: float, device: str) -> list[float]:
    """The median time an image of ours and of the peer. They take turns, so a busy machine slows both alike."""
    calls = [case.ours] if case.peer is None else [case.ours, case.peer]
    times: list[list[float]] = [[] for _ in calls]
    case.ours()
    deadline = time.perf_counter() + seconds
    while not times[0] or time.perf_counter() < deadline:
        for call, record in zip(calls, times, strict=True):
            turn_ends = time.perf_counter() + seconds / 8
            while (start := time.perf_counter()) < turn_ends or not record:
                call()
                if device != "cpu":
                    torch.cuda.synchronize()
                record.append(time.perf_counter() - start)
    return [1e3 * statistics.median(record) / case.images for record in times]


def first_call() -> str:
    """What a fresh worker pays. Only true in a process that has not used the transform."""
    image, transform = portrait(224), LatentLinearAugment(**OURS)
    memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    transform(image)
    elapsed, grown = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
    return f"First call: {1e3 * elapsed:.0f} ms and {grown / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MB."


def import_time() -> str:
    script = (
        "import time, torchvision.transforms.v2; start = time.perf_counter();"
        "from latent_augment import LatentLinearAugment; print(time.perf_counter() - start)"
    )
    return f"Import, after torchvision: {1e3 * float(subprocess.check_output([sys.executable, '-c', script])):.0f} ms."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="for the batches")
    parser.add_argument("--seconds", type=float, default=1.0, help="spent on each row")
    parser.add_argument("--base", action="store_true", help="hide OpenCV and ONNX Runtime, as in the base install")
    parser.add_argument("--csv", type=Path, help="write the table to this file")
    parser.add_argument("--own", nargs=2, default=(), metavar=("WEIGHTS", "PICTURE"), help="time another class too")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")
    os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", ALBUMENTATIONS_NO_TELEMETRY="1", ALBUMENTATIONS_OFFLINE="1")
    if args.base:
        sys.modules.update(dict.fromkeys(["cv2", "onnxruntime"]))  # type: ignore[arg-type]
    torch.set_num_threads(1)
    suites = args.suites or (["torchvision"] if args.base else list(SUITES))
    fast = [name for name in ("cv2", "onnxruntime") if not args.base and importlib.util.find_spec(name)]
    hardware = torch.cuda.get_device_name() if args.device == "cuda" else platform.machine()
    print(f"{hardware}, torch {torch.__version__}, accelerators: {', '.join(fast) or 'none'}.")
    print(first_call(), import_time(), "\n\n| case | ms an image | peer | its ms | ratio |\n|---|---|---|---|---|")
    rows = [["case", "ms an image", "peer", "its ms", "ratio"]]
    warnings.simplefilter("ignore", NoObjectWarning)
    makers = SUITES | {"albumentations": partial(albumentations_cases, own=args.own)}
    for case in (case for suite in suites for case in makers[suite](args.device)):
        ours, *peer = milliseconds(case, args.seconds, args.device)
        comparison = [case.peer_name, f"{peer[0]:.4g}", f"{peer[0] / ours:.1f}"] if peer else [""] * 3
        rows.append([case.name, f"{ours:.3g}", *comparison])
        print(f"| {' | '.join(rows[-1])} |", flush=True)
    if args.csv:
        with args.csv.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
