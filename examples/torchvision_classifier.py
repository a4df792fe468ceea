"""Train a small classifier with the transform in a torchvision pipeline. Swap `photos` for your own dataset."""

from importlib.resources import files

import torch
from PIL import Image, ImageOps
from torch import nn
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from latent_augment import LatentLinearAugment

transform = v2.Compose(
    [
        LatentLinearAugment(p=0.5),  # Before any crop, while the whole head is in view.
        v2.Resize((64, 64)),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
    ]
)


def collate(samples):
    return torch.stack([transform(image) for image, _ in samples]), torch.tensor([label for _, label in samples])


portrait = Image.open(str(files("latent_augment") / "assets/astronaut.jpg")).crop((115, 10, 339, 234))
photos = [(portrait, 0), (ImageOps.mirror(portrait), 1)] * 16

net = nn.Sequential(nn.Conv2d(3, 8, 5, stride=4), nn.ReLU(), nn.Flatten(), nn.LazyLinear(2))
optimizer = torch.optim.Adam(net.parameters())
for epoch in range(3):
    for images, labels in DataLoader(photos, batch_size=8, shuffle=True, collate_fn=collate):
        loss = nn.functional.cross_entropy(net(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
