"""DINOv2, which finds the object where motion cannot show it: in stills, or if the camera travels.

One ridge probe on the patches of all the frames keeps what the objects have in common. It is fitted to the user's
labels, or else to the attention of the class token, which goes to the salient thing, and then to its own answers.
"""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from latent_augment.footage.teachers.hub import as_input, inference, load_teacher

TEACHER, PATCH, PATCHES = "facebook/dinov2-small", 14, 320  # the last for each frame
RIDGE, REFITS = 1e-3, 2


def find_salient(frames: Iterable[np.ndarray], seeds: Iterable[tuple[np.ndarray, np.ndarray]]) -> list | None:
    """For RGB frames, maps of patches that are above 0 on the object. `seeds` are other frames, each with its mask."""
    otherwise = "Going on from motion alone; --labels does better."
    if (teacher := load_teacher("Dinov2Model", TEACHER, 88, otherwise, attn_implementation="eager")) is None:
        return None
    seen, taught = [_look(teacher, frame) for frame in frames], []
    for frame, mask in seeds:
        patches, attention = _look(teacher, frame)
        shares = cv2.resize(mask.astype(np.float32), attention.shape[::-1], interpolation=cv2.INTER_AREA)
        taught.append((patches, torch.from_numpy(shares - shares.max() / 2)))
    features = torch.cat([patches for patches, _ in seen])
    scores = features @ _fit(*(torch.cat([pair[n].flatten(0, n) for pair in taught or seen]) for n in (0, 1)))
    for _ in range(0 if taught else REFITS):
        scores = features @ _fit(features, scores)
    parts = scores.split([attention.numel() for _, attention in seen])
    return [part.view_as(attention).numpy() for part, (_, attention) in zip(parts, seen, strict=True)]


def _fit(features: Tensor, scores: Tensor) -> Tensor:
    gram = features.T @ features / len(features) + RIDGE * torch.eye(features.shape[1])
    return torch.linalg.solve(gram, features.T @ scores.sign() / len(features))


@inference()
def _look(teacher: Any, frame: np.ndarray) -> tuple[Tensor, Tensor]:
    """The patches' (h * w, C) features, and their (h, w) attention less its mean."""
    rows, columns = (max(1, round(side * (PATCHES / frame[..., 0].size) ** 0.5)) for side in frame.shape[:2])
    output = teacher(as_input(frame, PATCH * columns, PATCH * rows), output_attentions=True)
    attention = output.attentions[-1][0, :, 0, 1:].float().mean(0).view(rows, columns)
    features = F.pad(F.normalize(output.last_hidden_state[0, 1:].float(), dim=1), (0, 1), value=1.0)
    return features, attention - attention.mean()
