"""The paper's recipe beside the default one: identity kept, motion, time for each image, and a picture.

    python benchmarks/recipes.py PHOTOS --paper-weights FILE --picture recipes.jpg

PHOTOS is as in faces.py. Drawn pixels carry no labels, so dlib finds the landmarks again for both recipes.
"""

import argparse
import time
from pathlib import Path

import dlib
import numpy as np
import torch
from downstream.tracks import points_in
from faces import SAME_PERSON, embed, motion, read_photos
from PIL import Image
from torch import Tensor

from latent_augment.evaluation.preview import PORTRAIT, Sample, motion_strip
from latent_augment.functional import Augmenter, warp_images


def detect(images: Tensor, guides: Tensor) -> Tensor:
    """Points in the detector's box at the picture's centre or, for a face that it does not see, in the guide's box."""
    detector, middle, shapes = dlib.get_frontal_face_detector(), dlib.point(*(n // 2 for n in images.shape[:1:-1])), []
    for picture, guide in zip(images.permute(0, 2, 3, 1).contiguous().numpy(), guides, strict=True):
        fallback = dlib.rectangle(*torch.cat(guide.aminmax(dim=0)).int().tolist())
        shapes.append(points_in(picture, next((box for box in detector(picture) if box.contains(middle)), fallback)))
    return torch.tensor(np.array(shapes)).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--paper-weights", required=True)
    parser.add_argument("--picture", type=Path, required=True)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    images, guides = (part[:60] for part in read_photos(options.photos))
    points, portrait, strips = detect(images, guides), np.array(Image.open(PORTRAIT)), []
    originals = embed(images, points)
    box = Augmenter().model().locate(torch.from_numpy(portrait).permute(2, 0, 1)[None])[0, 0].numpy()
    print("| recipe | steps | same person | identity distance | motion | ms an image |\n" + "|---" * 6 + "|")
    for name, weights in (("default", "faces"), ("paper", options.paper_weights)):
        model = Augmenter(weights=weights).model()
        strips.append(np.hstack(motion_strip(model, Sample(portrait, box), model.motions[0], [0, 1, 2, 4, 8])))
        for steps in (0.01, 1, 4):  # the first shows what drawing costs, before A does anything
            augmenter, start = Augmenter(1, steps, weights), time.perf_counter()
            moved = torch.cat([warp_images(one, augmenter.warp(one, augmenter.draw())) for one in images.split(1)])
            milliseconds = 1e3 * (time.perf_counter() - start) / len(images)
            found = detect(moved, guides)
            distance = (embed(moved, found) - originals).norm(dim=1)
            figures = f"{(distance < SAME_PERSON).float().mean():.0%} | {distance.mean():.2f}"
            print(f"| {name} | {steps} | {figures} | {motion(points, found).median():.1f} | {milliseconds:.1f} |")
    Image.fromarray(np.vstack(strips)).save(options.picture, quality=90)


if __name__ == "__main__":
    main()
