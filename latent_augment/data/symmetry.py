"""Whether the footage shows its objects facing both ways, so that a mirror image is an example too."""

import numpy as np
import torch
import torch.nn.functional as F

from latent_augment.data.records import Records
from latent_augment.geometry.views import standardise

SAMPLES, THUMBNAIL = 400, 16
NOISE = 0.1  # of a tile's contrast
APART = 0.1  # of the pairs: nearer ones show the same moment
LIKE_THE_REST = 1.5  # A mirror image may be this much further from the other tiles than the tile itself is.


def shows_both_directions(pairs: Records) -> bool:
    records = (pairs := pairs[:: len(pairs) // SAMPLES + 1]).read()
    tiles = records["tiles"][:, 0] if "tiles" in records.dtype.names else records["views"][:, 0].mean(-1)  # type: ignore[operator]
    tiles = standardise(F.adaptive_avg_pool2d(torch.tensor(tiles)[:, None].float(), THUMBNAIL))
    place, groups = np.arange(len(pairs)), pairs.groups
    same = groups[:, None] == groups if len(set(groups)) > 1 else abs(place[:, None] - place) <= APART * len(pairs)
    plain, mirrored = (
        torch.cdist(seen.flatten(1), tiles.flatten(1)).masked_fill(torch.tensor(same), torch.inf).amin(1).median()
        for seen in (tiles, tiles.flip(-1))
    )
    return bool(mirrored <= LIKE_THE_REST * plain.clamp(min=NOISE * THUMBNAIL))
