"""The probes: a tiny net, or a ResNet-18 that has learnt from ImageNet. Both give maps or a class."""

import logging

import safetensors.torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from latent_augment.errors import WeightsError
from latent_augment.stages.layers import ConvBlock
from latent_augment.trial.tasks import SIZE, Task

RESNET, RESNET_FILE, RESNET_SIZE = "timm/resnet18.a1_in1k", "model.safetensors", 96

logger = logging.getLogger(__name__)


def download_resnet() -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(RESNET, RESNET_FILE), str):
        return cached
    logger.warning("%s (47 MB, Apache 2.0) is downloaded as the probe.", RESNET)
    try:
        return hf_hub_download(RESNET, RESNET_FILE)
    except Exception as error:  # the HTTP client's own errors share no base with the Hub's
        raise WeightsError(f"Cannot download {RESNET} ({error}). Connect, or leave out --pretrained.") from error


class Probe(nn.Module):
    """Fine features say where, and coarse ones what. Of a ResNet from the file `pretrained`, stage three learns."""

    def __init__(self, task: Task, channels: int, pretrained: str | None) -> None:
        super().__init__()
        self.is_pretrained = pretrained is not None
        self.fine: nn.Module
        self.coarse: nn.Module
        if pretrained is None:
            self.fine, fine, coarse, cells = nn.Sequential(ConvBlock(channels, 16, 2), ConvBlock(16, 32, 2)), 32, 48, 8
            self.coarse = nn.Sequential(ConvBlock(32, 48, 2), *(ConvBlock(48, 48, dilation=n) for n in (2, 3)))
        else:
            (net := resnet18()).load_state_dict(safetensors.torch.load_file(pretrained))
            self.fine = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1, net.layer2)
            self.fine.eval().requires_grad_(False)
            self.coarse, fine, coarse, cells = net.layer3, 128, 256, RESNET_SIZE // 16
        self.is_dense, self.widen = task.is_dense, nn.Conv2d(coarse, fine, 1)
        if task.is_dense:
            self.head = nn.Sequential(ConvBlock(fine, 32), nn.Conv2d(32, task.outputs, 1))
        else:
            features = [ConvBlock(coarse, 64, 2), nn.Flatten(), nn.Dropout(0.3)]
            self.head = nn.Sequential(*features, nn.Linear(64 * (cells // 2) ** 2, task.outputs))

    def forward(self, views: Tensor) -> Tensor:
        views = (views - 0.45) / 0.25
        if self.is_pretrained:
            views = F.interpolate(views, scale_factor=RESNET_SIZE / SIZE, mode="bilinear").expand(-1, 3, -1, -1)
        coarse = self.coarse(fine := self.fine(views))
        if not self.is_dense:
            return self.head(coarse)
        return self.head(fine + F.interpolate(self.widen(coarse), scale_factor=2.0))
