"""The warp: square windows of a picture, each with a displacement field."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Warp:
    """K slots for each of B pictures. In a slot, ``output[p] = input[p + side * field(p)]``."""

    windows: Tensor
    fields: Tensor
