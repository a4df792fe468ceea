"""Augment whole batches, on a GPU if there is one: with kornia, and by wrapping a DataLoader."""

from importlib.resources import files

import kornia.augmentation as K
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms.v2.functional import pil_to_tensor

from latent_augment import AugmentedLoader
from latent_augment.transforms.kornia import LatentLinearAugment

device = "cuda" if torch.cuda.is_available() else "cpu"
portrait = pil_to_tensor(Image.open(str(files("latent_augment") / "assets/astronaut.jpg")))[:, :256, 96:352] / 255
nose = torch.tensor([[128.0, 127.0]])
loader = DataLoader([(portrait, nose)] * 16, batch_size=8)

pipeline = K.AugmentationSequential(
    LatentLinearAugment(p=0.8), K.RandomBrightness((0.9, 1.1)), data_keys=["input", "keypoints"]
)
for images, points in loader:
    images, points = pipeline(images.to(device), points.to(device))
    print("kornia moved the noses by", (points.cpu() - nose).norm(dim=-1).flatten().round().tolist())

for _images, points in AugmentedLoader(loader, ["image", "keypoints"], device, p=0.8):
    print("the loader moved them by", (points.cpu() - nose).norm(dim=-1).flatten().round().tolist())
