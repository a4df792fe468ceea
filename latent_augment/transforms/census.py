"""One warning when the pictures seem not to hold the model's class of object."""

import warnings

from torch import Tensor

SAMPLE_SIZE = 64
_LEAST_SHARE = 0.1


class NoObjectWarning(UserWarning):
    """Nearly all pictures hold no object that the model knows, so they come back unchanged."""


class Census:
    """Counts the first pictures that hold an object. The count stays on its device and is read once."""

    def __init__(self) -> None:
        self._seen: list[Tensor] | None = []

    def __reduce__(self) -> tuple[type["Census"], tuple[()]]:
        return Census, ()

    @property
    def is_open(self) -> bool:
        return self._seen is not None

    def close(self) -> None:
        self._seen = None

    def count(self, boxes: Tensor, weights: str) -> None:
        """Take note of the (B, K, 4) boxes that the locator found."""
        if (seen := self._seen) is None:
            return
        seen.append(boxes.flatten(1).any(1))
        if (pictures := sum(map(len, seen))) < SAMPLE_SIZE:
            return
        self.close()
        found = sum(int(batch.sum()) for batch in seen)
        if found < _LEAST_SHARE * pictures:
            warnings.warn(
                f"The model {weights!r} found its object in only {found} of the first {pictures} images, and leaves "
                'the others unchanged. If each image is a tight crop of the object, pass region="full"; if you have '
                'boxes, region="boxes". For another class of object, make weights with `latent-augment train`.',
                NoObjectWarning,
                stacklevel=2,
            )
