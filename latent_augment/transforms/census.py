"""One warning when the pictures seem not to hold the model's class of object."""

import warnings

from latent_augment.arrays import Array

SAMPLE_SIZE = 64
_LEAST_SHARE = 0.1


class NoObjectWarning(UserWarning):
    """Nearly all pictures hold no object that the model knows, so they come back unchanged."""


class Census:
    """Counts the first pictures that hold an object. The count stays on its device and is read once."""

    def __init__(self) -> None:
        self._seen: list[Array] = []
        self._pictures = 0

    def __reduce__(self) -> tuple[type["Census"], tuple[()]]:
        return Census, ()

    def count(self, windows: Array) -> bool:
        """Take note of the (B, K, 3) windows that the locator found. True once, when there are enough to report."""
        if self._pictures >= SAMPLE_SIZE:
            return False
        self._seen.append(windows)
        self._pictures += len(windows)
        return self._pictures >= SAMPLE_SIZE

    def report(self, weights: str) -> None:
        found = sum(int((windows[:, :1, 2] > 0).sum()) for windows in self._seen)
        if found < _LEAST_SHARE * self._pictures:
            warnings.warn(
                f"The model {weights!r} found its object in only {found} of the first {self._pictures} images, and "
                'leaves the others unchanged. If each image is a tight crop of the object, pass region="full"; if you '
                'have boxes, region="boxes". For another class of object, make weights with `latent-augment train`.',
                NoObjectWarning,
                stacklevel=2,
            )
