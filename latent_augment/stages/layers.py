"""The convolution block that the small nets are made of."""

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


class ConvBlock(nn.Sequential):
    """Convolution, batch normalisation, ReLU. An odd kernel is padded to keep the size."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, kernel: int = 3) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2) * (kernel % 2), dilation, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for inference."""
        conv, norm, _ = self
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        del self[1]
