"""Turn a head in an albumentations pipeline, and let its mask, box and keypoints follow."""

from importlib.resources import files

import albumentations as A
import numpy as np
from PIL import Image

from latent_augment import LatentLinearAugment

pipeline = A.Compose(
    [LatentLinearAugment(p=1, steps=4), A.RandomBrightnessContrast()],
    bbox_params=A.BboxParams("pascal_voc", label_fields=["names"]),
    keypoint_params=A.KeypointParams("xy"),
    seed=0,
)

image = np.array(Image.open(str(files("latent_augment") / "assets/astronaut.jpg")))
mask = np.zeros(image.shape[:2], np.uint8)
mask[70:170, 180:272] = 1
face = np.array([[180, 70, 272, 170]], np.float32)
eyes_and_nose = np.array([[203, 101], [247, 104], [224, 127]], np.float32)

output = pipeline(image=image, mask=mask, bboxes=face, names=["face"], keypoints=eyes_and_nose)
print("keypoints moved by", np.round(output["keypoints"] - eyes_and_nose, 1).tolist())
print("the box is now", np.round(output["bboxes"][0]).tolist())
print("mask pixels changed:", (output["mask"] != mask).sum())
