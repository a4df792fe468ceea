"""One picture's or clip's warp as plain JSON values, for a host's replay."""

import base64
import zlib
from typing import Any

import numpy as np
import torch

from latent_augment.augment.backdrops import Backdrops
from latent_augment.augment.scenery import Scenery
from latent_augment.geometry.warp import Warp


def to_record(warp: Warp) -> dict[str, Any]:
    record: dict[str, Any] = {
        "windows": warp.windows.tolist(),
        "fields": warp.fields.tolist(),
        "unseen": [*warp.unseen],
    }
    if isinstance(scenery := warp.scenery, Scenery):
        mattes = base64.b64encode(zlib.compress(scenery.mattes.numpy().tobytes())).decode()
        record["scenery"] = [scenery.seeds[0], mattes, scenery.channels, scenery.backdrops.given]
    return record


def from_record(record: dict[str, Any], size: tuple[int, ...]) -> Warp:
    windows, fields = (torch.from_numpy(np.array(record[name], np.float32)) for name in ("windows", "fields"))
    if not fields.numel():
        windows, fields = windows.reshape(1, 0, 3), fields.reshape(1, 0, 2, 2, 2)
    scenery = None
    if "scenery" in record:
        seed, text, channels, folder = record["scenery"]
        mattes = torch.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype=torch.uint8)
        scenery = Scenery((0,), (seed,), mattes.view(1, -1, *size), channels, Backdrops(folder))
    return Warp(windows, fields, None, size, scenery=scenery, unseen=tuple(record.get("unseen", ())))
