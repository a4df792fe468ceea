"""The convolution block that the small nets are made of."""

from typing import Any

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvBlock(nn.Sequential):
    """Convolution, batch normalisation, ReLU. An odd kernel is padded; an even one must span the whole input."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, kernel: int = 3) -> None:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2) * (kernel % 2), dilation, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def frozen[Net: nn.Module](net: Net) -> Net:
    """The net made ready for inference, in place, with its batch normalisation merged into the convolutions."""
    blocks: list[Any] = [module for module in net.eval().modules() if isinstance(module, ConvBlock)]
    for block in blocks:
        block[0] = conv = fuse_conv_bn_eval(block[0], block.pop(1))
        if conv.kernel_size[0] % 2 == 0:  # With one output position, a matrix product is several times quicker.
            linear = nn.Linear(1, 1, device="meta")
            linear.weight, linear.bias = nn.Parameter(conv.weight.flatten(1)), conv.bias
            block[0] = nn.Sequential(nn.Flatten(), linear)
    return net.requires_grad_(False)
