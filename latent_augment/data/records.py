"""Training examples on disk, as records of one size. Only the ones in a batch are ever in memory."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from latent_augment.files.atomic import atomic_write

Sampler = Callable[[int, np.random.Generator], NDArray[np.void]]


@dataclass(frozen=True, eq=False)
class Records:
    path: Path
    dtype: np.dtype
    rows: NDArray[np.int64]  # this selection's places in the file
    groups: NDArray[np.str_]  # each row's person, object or clip
    rejected: Counter[str]  # how many were left out, by the reason

    @classmethod
    def build(cls, path: Path, dtype: Any, jobs: Sequence, make: Callable[[Any], Iterable], progress: bool) -> Self:
        """Write the (group, record) or (reason, None) items that `make` gives each job, unless an earlier run did."""
        index, groups, reasons = path.with_suffix(".npz"), [], []
        if not (index.exists() and path.exists()):
            with atomic_write(index) as names, atomic_write(path) as file, ThreadPoolExecutor(os.cpu_count()) as pool:
                made = pool.map(lambda job: list(make(job)), jobs)
                with contextlib.closing(made):  # type: ignore[type-var]  # which cancels the rest after an error
                    for items in tqdm(made, path.stem, len(jobs), disable=not progress):
                        groups += [group for group, record in items if record]
                        reasons += [reason for reason, record in items if not record]
                        file.write(np.array([record for _, record in items if record], dtype).tobytes())
                np.savez(names, groups=np.array(groups, np.str_), reasons=np.array(reasons, np.str_))
        index.touch()  # for the pruning of the cache
        with np.load(index) as known:
            rejected = Counter(known["reasons"].tolist())
            return cls(path, np.dtype(dtype), np.arange(len(known["groups"])), known["groups"], rejected)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray | slice) -> Self:
        return replace(self, rows=self.rows[chosen], groups=self.groups[chosen])

    def read(self) -> NDArray[np.void]:
        """The file is mapped anew each time, so that the pages read do not pile up in the process."""
        return np.memmap(self.path, self.dtype, "r")[self.rows]

    def sampler(self) -> Sampler:
        """Reads random records. A group's share grows as the root of its size, so that no person dominates."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        ends = np.cumsum(sizes[group] ** -0.5)
        return lambda count, rng: self[np.searchsorted(ends, rng.random(count) * ends[-1])].read()
