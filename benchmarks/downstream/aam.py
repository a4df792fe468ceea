"""The paper's experiment (section 3.1): Active Appearance Models from a few frames, with and without augmented ones.

    python benchmarks/downstream/aam.py --video VIDEO --landmarks LFPW --people IMM --out FOLDER

VIDEO is a 300-VW folder (vid.avi, annot/*.pts), whose generic tracker is dlib's. Or it is a video file: dlib's
points, smoothed over time, are then a model-labelled reference, and the generic tracker is `trial`'s probe, trained on
LFPW as in gains.py. IMM is the IMM Frontal Face Database. Needs menpofit, dlib-bin and face_recognition_models.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.integrate
import torch
import torch.nn.functional as F
from gains import landmark_pictures
from scipy.cluster.vq import kmeans2, vq
from torch import Tensor
from tracks import dlib_points, read_people, read_video

from latent_augment import functional
from latent_augment.geometry.devices import CPU
from latent_augment.geometry.fields import fade, without_folds
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.examples import make_examples
from latent_augment.trial.runs import Learner, make_pool
from latent_augment.trial.tasks import SIZE, Keypoints

# menpofit 0.7.1 predates the removal of these names.
scipy.integrate.simps, np.Inf = scipy.integrate.simpson, np.inf

from menpo.feature import igo  # noqa: E402
from menpo.image import Image  # noqa: E402
from menpo.shape import PointCloud  # noqa: E402
from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter  # noqa: E402

STEPS = (0.5, 3.0)
CLUSTERS, SPLITS, PHOTOS = 10, 3, 3
CURVE_END = 0.08  # of the eye span, as in 300-VW

Faces = tuple[Tensor, Tensor]  # (N, 1, H, W) pictures and (N, P, 2) points


def menpo_image(picture: Tensor, points: Tensor) -> Image:
    image = Image(picture.numpy() / 255)
    image.landmarks["face"] = PointCloud(points.flip(-1).double().numpy())
    return image


def refine(examples: list[Faces], pictures: Tensor, starts: Tensor) -> Tensor:
    """Build an AAM on the examples and fit it to each picture."""
    images = [menpo_image(*face) for faces in examples for face in zip(*faces, strict=True)]
    model = HolisticAAM(images, holistic_features=igo, diagonal=70, scales=(0.5, 1.0))
    fitter = LucasKanadeAAMFitter(model, n_shape=[0.9, 0.98], n_appearance=0.98)
    targets = (menpo_image(*face) for face in zip(pictures, starts, strict=True))
    fits = [fitter.fit_from_shape(image, image.landmarks["face"], max_iters=[6, 6]).final_shape for image in targets]
    return torch.tensor(np.array([shape.points for shape in fits])).flip(-1).float()


def generic_tracker(folder: Path) -> Callable[[Tensor], Tensor]:
    """From square grey pictures to their points."""
    examples = make_examples(landmark_pictures(sorted(folder.glob("*.jpg")), slice(None)), "keypoints", [])
    pool = make_pool(examples, task := Keypoints(examples, examples))
    net = Learner(task, 1, False, CPU, None, 2000).fit(BASELINES["mild"], pool, np.arange(len(examples))).eval()

    @torch.no_grad()
    def track(pictures: Tensor) -> Tensor:
        views = F.interpolate(pictures / 255, SIZE, mode="area")
        return (task.points(net(views)) + 1) * pictures.shape[-1] / 2 - 0.5

    return track


def moved_by(warp: functional.Warp, faces: Faces) -> Faces:
    return functional.warp_images(faces[0], warp), functional.warp_points(faces[1], warp)


def warp_of(weights: str, steps: tuple[float, float], pictures: Tensor) -> functional.Warp:
    return (augmenter := functional.Augmenter(1, steps, weights)).warp(pictures, augmenter.draw(len(pictures)))


def warped_arms(faces: Faces) -> dict[str, list[Faces]]:
    """Each face once more, as in the paper. The control moves the points as far as ours does, less their mean shift."""
    count, side = len(faces[0]), faces[0].shape[-1]
    noise = F.interpolate(torch.randn(count, 2, 7, 7), 32, mode="bicubic") * fade(32, CPU)
    windows = torch.tensor([-side // 8, -side // 8, side + side // 4.0]).expand(count, 1, 3)

    def elastic(strength: float) -> Faces:
        return moved_by(functional.Warp(windows, without_folds(strength * noise)[:, None]), faces)

    def size(moved: Faces) -> float:
        return (moved[1] - faces[1]).var(1).sum(-1).mean().sqrt().item()

    ours = moved_by(warp_of("faces", STEPS, faces[0]), faces)
    control = elastic(0.01 * size(ours) / size(elastic(0.01)))
    return {"AAM": [faces], "AAM + ours": [faces, ours], "AAM + elastic": [faces, control]}


def video_errors(options: argparse.Namespace) -> dict[str, Tensor]:
    colour, reference = read_video(options.video, options.frames)
    pictures = colour.float().mean(1, keepdim=True).byte()
    detect: Callable[[Tensor], Tensor] = dlib_points
    if not options.video.is_dir():
        detect = generic_tracker(options.landmarks / "train")
    generic = detect(pictures)
    shapes = generic.flatten(1).double().numpy()
    chosen = np.unique(vq(kmeans2(shapes, CLUSTERS, minit="++", seed=0)[0], shapes)[0])
    faces = pictures[chosen], generic[chosen]
    arms = warped_arms(faces)
    if options.paper_weights:
        drawn = functional.warp_images(colour[chosen], warp_of(options.paper_weights, (1, 1), colour[chosen]))
        drawn = drawn.float().mean(1, keepdim=True).byte()
        arms["AAM + paper recipe"] = [faces, (drawn, detect(drawn))]
    fits = {"generic": generic} | {name: refine(examples, pictures, generic) for name, examples in arms.items()}
    span = (reference[:, 36] - reference[:, 45]).norm(dim=-1)
    return {name: (fit - reference).norm(dim=-1).mean(-1) / span for name, fit in fits.items()}


def people_errors(folder: Path) -> dict[str, Tensor]:
    errors = defaultdict(list)
    for pictures, points in read_people(folder) * SPLITS:
        known, rest = torch.randperm(len(points)).split([PHOTOS, len(points) - PHOTOS])
        truth, mean = points[rest], points[known].mean(0)
        span = (truth[:, 16] - truth[:, 24]).norm(dim=-1)  # between the eyes' outer corners
        shift, zoom = 0.05 * torch.randn(len(rest), 1, 2) * span[:, None, None], 1 + 0.03 * torch.randn(len(rest), 1, 1)
        starts = (mean - mean.mean(0)) * zoom + truth.mean(1, keepdim=True) + shift
        for name, examples in warped_arms((pictures[known], points[known])).items():
            errors[name].append((refine(examples, pictures[rest], starts) - truth).norm(dim=-1).mean(-1) / span)
    return {name: torch.cat(parts) for name, parts in errors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("video", "landmarks", "people", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--paper-weights")
    parser.add_argument("--frames", type=int, default=900)
    options = parser.parse_args()
    torch.manual_seed(0)
    studies = {"video": video_errors(options), "people": people_errors(options.people)}

    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    results: dict[str, dict] = defaultdict(dict)
    for panel, (study, arms) in zip(panels, studies.items(), strict=True):
        for name, errors in arms.items():
            area = (1 - errors / CURVE_END).clamp(min=0).mean().item()
            results[study][name] = {"area": round(area, 4), "mean error": round(errors.mean().item(), 4)}
            panel.ecdf(errors.numpy(), label=f"{name} ({area:.3f})")
        panel.set(title=study, xlim=(0, CURVE_END), xlabel="error", ylabel="share of pictures")
        panel.legend(title="arm (area)")
    figure.savefig(options.out / "aam.png", dpi=90)
    (options.out / "aam.json").write_text(json.dumps(results, indent=1))
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
