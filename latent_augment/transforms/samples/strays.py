"""The one rule, for every adapter, by which an item that stays put looks like a label that should have moved."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from latent_augment.transforms.samples.containers import Path, describe

# The words of a key. Of those that a key holds, the first kind here decides.
_KINDS = {
    "static": "static",
    "plain": "area|attention|attr(ibute)?|category|class|conf(idence)?|count|embedding|feature|id|idx|index|logit|num"
    "|onehot|hot|pad(ding)?|score|shape|size|token|vis(ible|ibility)?|weight",
    "label": "label",
    "coordinates": "(b|bnd|gt)?box(e)?|cent(er|re|roid)|contour|coord(inate)?|corner|joint|keypoint|kpt?|landmark|lmk"
    "|obb|point|poly(gon|line)?|pt|rect(angle)?|roi|seg(ment(ation)?)?|vertice|xy(xy|wh)?n?",
    "map": "alpha|density|depth|disparity|flow|heat(map)?|mask|matte|trimap",
}
_X_KEY = re.compile(r"(.*_)?x(_?min|_?cent(er|re)|\d|s)?|(.*_)?left", re.IGNORECASE)
_NUMBERS_AS_TEXT = re.compile(r"[\d.][\d.,;\s-]*")
_LEAST_MAP, _LEAST_SQUARE = 7, 16  # sides of a scaled map: with the picture's proportions, and a net's square one


class Frame(NamedTuple):
    """The shape of a sample's image."""

    batch: tuple[int, ...]  # the leading axes, whose entries each get their own draw
    size: tuple[int, ...]  # height and width


def refuse_strays(items: Mapping[Path, Any], frame: Frame, advice: str, counts: Collection[int] = ()) -> None:
    """Raise for a leaf that seems to be geometric. `counts` are the numbers of objects in the labels that do move."""
    rows = defaultdict(list)  # A list of tensors, or a dictionary of pairs, is judged whole.
    for path, value in items.items():
        kind, array = kind_of(path), _as_array(value)
        if kind == "static":
            continue
        if _is_named_piece(path, value, items) or _seems_geometric(array, kind, frame, counts):
            raise _error(path, advice)
        is_row = path[1:] and getattr(array, "ndim", 0) == 1 and _on_host(array) and kind not in ("plain", "label")
        if is_row and (isinstance(path[-1], int) or len(array) == 2):
            rows[path[:-1], len(array)].append(_values(array))
    for (path, _), table in rows.items():
        if len(table) > 1 and _seems_table(np.array(table), frame):
            raise _error(path, advice)


def kind_of(path: Path) -> str | None:
    """What the innermost key that says anything says, unless an outer one says "static"."""
    kinds = [kind for key in path if isinstance(key, str) and (kind := _kind_of_key(key))]
    return "static" if "static" in kinds else kinds[-1] if kinds else None


def words_of(key: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key)]


@functools.lru_cache(1024)
def _kind_of_key(key: str) -> str | None:
    words = words_of(key)
    return next((kind for kind, names in _KINDS.items() if any(re.fullmatch(f"({names})s?", w) for w in words)), None)


def _error(path: Path, advice: str) -> TypeError:
    return TypeError(
        f"{describe(path)} would be left behind while the image moves. If it should stay, put it under a key with the "
        f'word "static". {advice}'
    )


def _is_named_piece(path: Path, value: Any, items: Mapping[Path, Any]) -> bool:
    """Run lengths beside their size, or an x beside its y, as in Pascal VOC."""
    if not path or not isinstance(key := path[-1], str):
        return False
    if key == "counts":
        return (*path[:-1], "size") in items
    if not _X_KEY.fullmatch(key) or (x := _as_array(value)) is None:
        return False
    other = re.sub("(?i:left)$|[xX](?=[^xX]*$)", lambda m: {"x": "y", "X": "Y", "Left": "Top"}.get(m[0], "top"), key)
    return (y := _as_array(items.get((*path[:-1], other)))) is not None and x.shape == y.shape


def _as_array(value: Any) -> Any:
    """A tensor or an array, or None for what holds no numbers."""
    if isinstance(value, Image.Image):
        return np.broadcast_to(0, value.size[::-1])
    if isinstance(value, str):
        return np.zeros(len(re.findall(r"[\d.]+", value))) if _NUMBERS_AS_TEXT.fullmatch(value) else None
    if isinstance(value, Tensor):
        return value
    if isinstance(value, Number | np.ndarray | Sequence) and not isinstance(value, bytes):
        return array if (array := np.asarray(value)).dtype.kind in "biuf" else None
    return None


def _seems_geometric(array: Any, kind: str | None, frame: Frame, counts: Collection[int]) -> bool:
    if array is None or 0 in (shape := tuple(array.shape)):
        return False
    shape = shape[len(frame.batch) :] if shape[: len(frame.batch)] == frame.batch else shape
    planes = [shape[-2:], shape[-3:-1]] if len(shape) > 2 else [shape]
    planes = [plane for plane in planes if len(plane) == 2]
    if any(_is_scaled(plane, frame.size) for plane in planes) or (kind == "map" and planes):
        return True
    if not shape or shape == (1,) or kind == "plain":
        return False
    if kind == "coordinates" or any(rows == columns >= _LEAST_SQUARE for rows, columns in planes):
        return True
    if len(shape) == 1 and (kind is not None or shape[0] in counts):
        return False
    if not _on_host(array):  # Reading it would stall the GPU, so its shape alone decides.
        return shape[-1] in (2, 3, 4) if len(shape) > 1 else shape == (4,)
    values = _values(array)
    return _seems_table(values, frame) if len(shape) > 1 else _seems_row(values, frame)


def _is_scaled(plane: tuple[int, ...], size: tuple[int, ...]) -> bool:
    """Whether it is the picture's size, at any scale and rounded either way."""
    (rows, columns), (height, width) = plane, size
    return plane == size or (min(plane) >= _LEAST_MAP and abs(rows * width - columns * height) < max(size))


def _seems_table(values: np.ndarray, frame: Frame) -> bool:
    """Rows of coordinates, in pixels or as shares, and not probabilities or a homogeneous matrix."""
    width = values.shape[-1]
    if width not in (2, 3, 4, 5, 6, 8):
        return _seems_row(values, frame)
    square = values.shape[-2] == width > 2
    if np.allclose(values.sum(-1), 1) or (square and (values[..., -1, :] == np.eye(width)[-1]).all()):
        return False
    shares = values[..., width == 5 :]  # YOLO's class comes first
    shares = shares[np.isfinite(shares)]
    return _in_pixels(values, frame, 1) or bool((shares % 1).any() and shares.min() >= 0 and shares.max() <= 2)


def _seems_row(values: np.ndarray, frame: Frame) -> bool:
    """A box, or points with or without their visibility, end to end."""
    width = values.shape[-1]
    return width >= 4 and (width % 2 == 0 or width % 3 == 0) and _in_pixels(values, frame, 0.5)


def _in_pixels(values: np.ndarray, frame: Frame, quantile: float) -> bool:
    values, reach = values[np.isfinite(values)], max(frame.size)
    if not values.size or values.min() < -reach or values.max() > 2 * reach:
        return False
    return bool(np.quantile(values, quantile) > max(5, min(0.1 * min(frame.size), 20)))


def _on_host(array: Any) -> bool:
    return not isinstance(array, Tensor) or array.is_cpu


def _values(array: Any) -> np.ndarray:
    return array.detach().float().numpy() if isinstance(array, Tensor) else array.astype(np.float32)
