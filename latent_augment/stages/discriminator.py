"""The adversaries of Stages I and III. They take part in training only."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Discriminator(nn.Module):
    """Wraps a net that gives real samples high logits."""

    def __init__(self, layers: list) -> None:
        super().__init__()
        self.net = nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.2))))[:-1]

    def forward(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Its own loss and the forger's. Neither has a gradient for the other's weights, so one step trains both."""
        real_logits, fake_logits = self.net(torch.cat([real, fake]).detach()).float().split([len(real), len(fake)])
        frozen = {name: weight.detach() for name, weight in self.net.named_parameters()}
        fooled = torch.func.functional_call(self.net, frozen, fake).float()
        return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean(), F.softplus(-fooled).mean()


def latent_discriminator(latents: int) -> Discriminator:
    """Tells latents from standard normal samples."""
    return Discriminator([nn.Linear(*pair) for pair in itertools.pairwise((latents, 64, 64, 1))])


def view_discriminator(channels: int, widths: tuple[int, ...] = (12, 24, 32, 48)) -> Discriminator:
    """Tells generated views from real ones, patch by patch."""
    hidden = [nn.Conv2d(*pair, 3, 2, 1) for pair in itertools.pairwise((channels, *widths))]
    return Discriminator([*hidden, nn.Conv2d(widths[-1], 1, 3, 1, 1)])
