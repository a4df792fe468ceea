"""The warp: square windows of a picture, each with a displacement field."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Warp:
    """K slots for each of B pictures. For one slot, ``output[p] = input[p + side * field(p)]``.

    Each slot's map must be strongly monotone, so that it takes its window onto itself one to one. The slots compose:
    an output pixel finds its source through slot 0, then slot 1, and so on.

    Attributes:
        windows: float32 (B, K, 3): left, top and side in whole pixels. A window may stick out of the picture.
            Side 0 marks an absent slot.
        fields: float32 (B, K, 2, G, G): the backward displacement (x, y) at the cells' centres, in units of the
            window's side, bilinear in between. The outermost ring of cells is zero.
        selected: The only pictures that may have a slot in use, if the host knows them. A GPU then skips the rest.
    """

    windows: Tensor
    fields: Tensor
    selected: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return self.windows.shape[0]

    def to(self, device: torch.device) -> "Warp":
        if self.windows.device == device:
            return self
        return Warp(self.windows.to(device), self.fields.to(device), self.selected)

    def scaled_fields(self, scale: Tensor | float) -> Tensor:
        """The fields times `scale`, and zero in absent slots whatever those hold."""
        return torch.where(self.windows[..., 2, None, None, None] > 0, self.fields * scale, 0.0)
