"""The warp: square windows of a picture, each with a displacement field."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from latent_augment.arrays import as_tensor, on_device


@dataclass(frozen=True, eq=False)
class Warp:
    """K slots for each of B pictures or clips. For one slot, ``output[p] = input[p + side * field(p)]``.

    Each slot's map must be strongly monotone, so that it takes its window onto itself one to one. The slots compose:
    an output pixel finds its source through slot 0, then slot 1, and so on.

    Attributes:
        windows: float32 (B, K, 3), or (B, T, K, 3) for clips: left, top and side in whole pixels. A window may stick
            out of the picture. Side 0 marks an absent slot.
        fields: float32 (B, K, 2, G, G): the backward displacement (x, y) at the cells' centres, in units of the
            window's side, bilinear in between. The outermost ring of cells is zero.
        selected: The only pictures that may have a slot in use, if the host knows them. A GPU then skips the rest.
        size: The pictures' height and width, which say where content is mirrored.
    """

    windows: Tensor
    fields: Tensor
    selected: tuple[int, ...] | None = None
    size: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return self.windows.shape[0]

    def to(self, device: torch.device) -> "Warp":
        if self.windows.device == device:
            return self
        windows, fields = (as_tensor(on_device(part, device)) for part in (self.windows, self.fields))
        return replace(self, windows=windows, fields=fields)

    def scaled_fields(self, scale: Tensor | float) -> Tensor:
        """The fields times `scale`, and zero in absent slots whatever those hold."""
        return torch.where(self.windows[..., 2, None, None, None] > 0, self.fields * scale, 0.0)

    def by_frame(self) -> "Warp":
        """A warp of clips as one of their B * T frames."""
        frames = self.windows.shape[1]
        selected = self.selected and tuple(row * frames + frame for row in self.selected for frame in range(frames))
        fields = self.fields[:, None].expand(-1, frames, -1, -1, -1, -1).flatten(0, 1)
        return replace(self, windows=self.windows.flatten(0, 1), fields=fields, selected=selected)

    def for_whole_clips(self) -> "Warp":
        """The warp for labels that name no frame. There is one only if all the frames move alike."""
        if self.windows.ndim == 3:
            return self
        if self.windows.numel() and (self.windows != self.windows[:, :1]).any():
            raise ValueError(
                "An object travels through the clip, so each frame has its own warp, and a label that names no frame "
                f"cannot follow. Give it an entry for each of the {self.windows.shape[1]} frames: (T, ..., H, W) "
                "masks, (T, ..., 2) keypoints or (T, ..., 4) boxes, in torchvision, AugmentedLoader or functional."
            )
        return replace(self, windows=self.windows[:, 0])
