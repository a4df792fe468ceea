"""The convolution block that the small nets are made of."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


class ConvBlock(nn.Sequential):
    """Convolution, batch normalisation, ReLU. An odd kernel is padded; an even one must span the whole input."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, kernel: int = 3) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2) * (kernel % 2), dilation, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for inference."""
        conv: Any = self[0]
        norm: Any = self[1]
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        del self[1]
        if conv.kernel_size[0] % 2 == 0:
            self[0] = _WholeViewConv(conv)


class _WholeViewConv(nn.Module):
    """A convolution with one output position, as a matrix product: several times quicker. It gives (N, C)."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(conv.weight.flatten(1)), conv.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs.flatten(1), self.weight, self.bias)
