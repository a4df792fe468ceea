"""Training examples on disk, as records of one size. Only the ones in a batch are ever in memory."""

import collections
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

Job = TypeVar("Job")


@dataclass(frozen=True, eq=False)
class Records:
    path: Path
    dtype: np.dtype
    rows: NDArray[np.int64]  # this selection's places in the file
    groups: NDArray[np.str_]  # each row's person, object or clip

    @classmethod
    def build(
        cls,
        path: Path,
        dtype: np.dtype,
        jobs: Sequence[Job],
        make: Callable[[Job], Iterable[tuple[str, tuple]]],
        progress: bool,
    ) -> Self:
        """Write the (group, record) items that `make` gives for each job, unless an earlier run did."""
        index = path.with_suffix(".groups.npy")  # written last: it marks the records as whole
        if not (index.exists() and path.exists()):
            path.parent.mkdir(parents=True, exist_ok=True)
            groups, partial = [], path.with_suffix(f".{os.getpid()}.npy")
            try:
                with partial.open("wb") as file, tqdm(desc=path.stem, total=len(jobs), disable=not progress) as bar:
                    for items in _in_threads(lambda job: list(make(job)), jobs):
                        groups += [group for group, _ in items]
                        file.write(np.array([record for _, record in items], dtype).tobytes())
                        bar.update()
                partial.replace(path)
                np.save(partial, np.array(groups, np.str_))
                partial.replace(index)
            finally:
                partial.unlink(missing_ok=True)
        names = np.load(index)
        return cls(path, dtype, np.arange(len(names)), names)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray | slice) -> Self:
        return replace(self, rows=self.rows[chosen], groups=self.groups[chosen])

    def read(self) -> NDArray[np.void]:
        records = np.empty(len(self), self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for record, row in zip(records.view(np.uint8).reshape(-1, self.dtype.itemsize), self.rows, strict=True):
                file.seek(row * self.dtype.itemsize)
                file.readinto(record.data)
        return records

    def sampler(self) -> Callable[[int, np.random.Generator], NDArray[np.void]]:
        """Reads random records. A group's share grows as the root of its size, so that no person dominates."""
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        ends = np.cumsum(sizes[group] ** -0.5)
        return lambda count, rng: self[np.searchsorted(ends, rng.random(count) * ends[-1])].read()


def _in_threads(work: Callable[[Job], list], jobs: Sequence[Job]) -> Iterable[list]:
    """Results in order, with few of them waiting at any time."""
    workers = os.cpu_count() or 1
    with ThreadPoolExecutor(workers) as pool:
        waiting: collections.deque = collections.deque()
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
