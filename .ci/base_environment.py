"""Link the installed base dependencies, and nothing else, into a folder: a base install without a second torch."""

import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def link_dependencies(requirements: list[str], extras: set[str], folder: Path, seen: set[str]) -> None:
    for requirement in map(Requirement, requirements):
        marker = requirement.marker
        if str(requirement) in seen or (marker and not any(marker.evaluate({"extra": e}) for e in {"", *extras})):
            continue
        seen.add(str(requirement))
        installed = distribution(requirement.name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (folder / top).is_symlink():
                (folder / top).symlink_to(installed.locate_file(top))
        link_dependencies(installed.requires or [], requirement.extras, folder, seen)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    link_dependencies(project["dependencies"], set(), Path(sys.argv[1]), set())
