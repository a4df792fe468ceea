"""The windows of a batch's objects, by whichever `region` is asked for."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.augment.labels import Labels
from latent_augment.geometry.blobs import Blobs
from latent_augment.geometry.devices import copying, send
from latent_augment.geometry.windows import follow_objects, key_frames
from latent_augment.model.base import Model

LARGER = 1.3  # A mask this much larger than an object that the locator finds in it holds more, such as a face's body.


class Objects(NamedTuple):
    pictures: Tensor  # (B, C, H, W): of a clip, the key frame, which decides the motions
    windows: Tensor  # (B, K, 3) in those
    outlines: Tensor | None  # (B, K, G, G) over the windows, if the model's own are not to be used
    paths: Tensor  # the windows, or for clips (B, T, K, 3) in every frame


def place_objects(model: Model, images: Tensor, region: str, labels: Labels) -> Objects:
    frames, outlines = images.flatten(0, -4), None
    if labels.masks is None:
        found = model.windows(frames, model.whole_boxes(frames) if region == "full" else labels.boxes)
    else:
        found, outlines = _in_masks(model, frames, labels.masks)
    if images.ndim == 4:
        return Objects(images, found, outlines, found)
    found = found.unflatten(0, images.shape[:2])
    rows, keys = torch.arange(len(images), device=found.device), key_frames(found)
    pictures = copying(lambda clips: clips[rows.to(images.device), keys.to(images.device)], images)
    paths = follow_objects(found, keys) if region in ("auto", "mask") and found.numel() else found
    outlines = None if outlines is None else outlines.unflatten(0, images.shape[:2])[rows, keys]
    return Objects(pictures, found[rows, keys], outlines, paths)


def _in_masks(model: Model, frames: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A window and an outline for each region of (N, P, H, W) masks."""
    cells = model.config.field_size
    if not masks.shape[1] or not (blobs := Blobs.of(masks)).chosen.numel():
        nothing = torch.zeros(len(frames), 0, 3, dtype=torch.float32, device=model.device)
        return nothing, nothing.new_zeros(len(frames), 0, cells, cells)
    windows = model.windows(frames, boxes := send(blobs.boxes(), model.device))
    if model.locator and (found := model.find(frames)[:, None]).numel():
        inside = ((found[..., 1:3] > boxes[:, :, None, :2]) & (found[..., 1:3] < boxes[:, :, None, 2:])).all(-1)
        score, best = (found[..., 0] * (inside & (LARGER * found[..., 6] < windows[..., 2:]))).max(2, keepdim=True)
        windows = found[:, 0, :, 4:].gather(1, best.expand(-1, -1, 3)).where(score > 0, windows)
    # A mask that was read as three equal channels holds each region three times.
    windows = windows * ~(windows[:, :, None] == windows[:, None]).all(-1).tril(-1).any(2, keepdim=True)
    corner, side = windows.to(masks.device).split([2, 1], -1)
    outlines = F.avg_pool2d(blobs.cut(corner, corner + side, 3 * cells).float(), 3)
    return windows, send(outlines, model.device)
