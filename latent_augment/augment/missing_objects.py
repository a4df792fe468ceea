"""One warning when the pictures seem not to hold the model's class of object."""

import warnings

from torch import Tensor

SAMPLE_SIZE, LEAST_SHARE = 64, 0.1


class NoObjectWarning(UserWarning):
    """Nearly all pictures hold no object that the model knows, so they come back unchanged."""


class FoundCount:
    """Counts the first pictures that hold an object. The windows stay on their device, and are read once."""

    def __init__(self) -> None:
        self._seen: list[Tensor] = []
        self._pictures = 0

    def count(self, windows: Tensor) -> bool:
        """Take note of the (B, K, 3) windows that the locator found. True once, when there are enough to report."""
        if self._pictures >= SAMPLE_SIZE:
            return False
        self._seen.append(windows)
        self._pictures += len(windows)
        return self._pictures >= SAMPLE_SIZE

    def report(self, weights: object) -> None:
        found = sum(int((windows[:, :1, 2] > 0).sum()) for windows in self._seen)
        if found < LEAST_SHARE * self._pictures:
            message = (
                f"The model {weights!r} found its object in only {found} of the first {self._pictures} images, and "
                'leaves the others unchanged. If each image is a tight crop of the object, pass region="full"; if you '
                'have boxes, region="boxes". For another class of object, make weights with `latent-augment train`.'
            )
            warnings.warn(message, NoObjectWarning, stacklevel=2)
