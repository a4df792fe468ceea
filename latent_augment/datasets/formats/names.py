"""From a name in a label file to the picture that it means."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from latent_augment.errors import FootageError
from latent_augment.footage.labels.matching import name_parts


class Pictures:
    """A name is relative to the folder, or is an unambiguous end of a picture's path, or ends in the former."""

    def __init__(self, folder: Path, files: Iterable[Path]) -> None:
        self.folder, self.files = folder, set(files)
        self._relative, self._endings = defaultdict(list), defaultdict(list)
        for file in sorted(self.files):
            for parts in {name_parts(path.as_posix()) for path in (file, file.with_suffix(""))}:
                self._relative[parts[len(folder.parts) :]].append(file)
                for start in range(len(parts)):
                    self._endings[parts[start:]].append(file)

    def find(self, name: str, place: object, known: Path | None = None) -> Path | None:
        """`known` is where the format itself says that the picture lies."""
        if known in self.files:
            return known
        parts = name_parts(name.replace("\\", "/"))
        longer = (self._relative.get(parts[start:]) for start in range(len(parts)))
        found = self._relative.get(parts) or self._endings.get(parts) or next(filter(None, longer), [])
        if len(found) > 1:
            raise FootageError(f"{place}: {name!r} fits {len(found)} pictures. Give more of its path.")
        return found[0] if found else None
