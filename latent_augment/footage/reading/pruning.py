"""Keeping the cache to its size. Only folders that training made are ever deleted."""

import contextlib
import shutil
import time
from pathlib import Path

LIMIT = 20e9  # bytes
IN_USE, ABANDONED = 24 * 3600, 3600  # seconds since an entry was last used, and since a half-written file last grew


def prune(cache: Path) -> None:
    """Delete what killed runs left, and then the entries that were used longest ago, down to LIMIT."""
    now, entries = time.time(), []
    for entry in [*cache.glob("footage/" + "[0-9a-f]" * 20), *cache.glob("records-[0-9]*-" + "[0-9a-f]" * 32 + "-*")]:
        with contextlib.suppress(OSError):  # Another run may be at the same work.
            files = {file: file.stat() for file in entry.rglob("*") if file.is_file()}
            for file in [f for f in files if f.suffix == ".partial" and now - files[f].st_mtime > ABANDONED]:
                file.unlink()
                del files[file]
            used = max((status.st_mtime for status in files.values()), default=now)
            entries.append((used, sum(status.st_size for status in files.values()), entry))
    total = sum(size for _, size, _ in entries)
    for used, size, entry in sorted(entries):
        if total > LIMIT and now - used > IN_USE:
            shutil.rmtree(entry, ignore_errors=True)
            total -= size
