"""The leaves of a sample in any nesting of containers and objects, and the same sample with other leaves."""

import copy
from collections.abc import Iterator, Mapping, MutableMapping, MutableSequence, Sequence
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

Path = tuple[Any, ...]  # the keys, attribute names and positions that lead to a leaf

_LEAVES = (Tensor, Image.Image, str, bytes, Number, np.generic, range, PurePath, Enum, ModuleType, type(None))


def leaves(sample: Any, path: Path = (), above: tuple[int, ...] = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with its path. Lists that make an array of numbers are one leaf."""
    if (inner := parts(sample)) is None:
        yield path, sample
    elif id(sample) not in above:
        for key, part in inner.items():
            yield from leaves(part, (*path, key), (*above, id(sample)))


def replaced(sample: Any, changes: Mapping[Path, Any]) -> Any:
    """The sample with new values at some paths. The containers on those paths are copies."""
    if not changes or () in changes:
        return changes.get((), sample)
    by_key: dict[Any, dict[Path, Any]] = {}
    for path, value in changes.items():
        by_key.setdefault(path[0], {})[path[1:]] = value
    old = parts(sample) or {}
    new = {key: replaced(old[key], inner) for key, inner in by_key.items()}
    if isinstance(sample, tuple):
        return getattr(sample, "_make", type(sample))((old | new).values())
    if isinstance(sample, Mapping) and not isinstance(sample, MutableMapping):
        return old | new
    result: Any = copy.copy(sample)
    for key, value in new.items():
        if isinstance(sample, MutableMapping | MutableSequence | np.ndarray):
            result[key] = value
        else:
            object.__setattr__(result, key, value)  # a frozen dataclass too
    return result


def describe(path: Path) -> str:
    return "sample" + "".join(f"[{key!r}]" for key in path)


def parts(value: Any) -> dict[Any, Any] | None:
    """What a container or an object holds, or None for a leaf."""
    if isinstance(value, _LEAVES) or callable(value):
        return None
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return {name: value[name] for name in value.dtype.names}
        return dict(enumerate(value)) if value.dtype == object and value.ndim else None
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, Sequence | set | frozenset):
        return None if _shape(value) else dict(enumerate(value))
    if callable(getattr(value, "items", None)):  # mappings, and pandas' tables, whose columns become arrays
        return {key: np.asarray(part) if hasattr(value, "columns") else part for key, part in value.items()}
    slots = (name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()) if hasattr(value, name))
    return getattr(value, "__dict__", {}) | {name: getattr(value, name) for name in slots} or None


def _shape(value: Any) -> tuple[int, ...] | None:
    """That of a number, or of even lists of numbers."""
    if isinstance(value, Number):
        return ()
    if not isinstance(value, list | tuple) or not value or (first := _shape(value[0])) is None:
        return None
    return (len(value), *first) if all(_shape(part) == first for part in value[1:]) else None
