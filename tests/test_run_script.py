import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="./run is a shell script")

# Says whether it is new enough, makes an environment out of copies of itself, and otherwise echoes its arguments.
PYTHON = """#!/bin/sh
case $1$2 in
    -c*) exit {too_old} ;;
    -mvenv) mkdir -p "$3/bin" && for name in python pip latent-augment; do cp "$0" "$3/bin/$name"; done ;;
    *) echo "ran $*" ;;
esac
"""


@pytest.fixture
def run(tmp_path):
    for name in ("run", "pyproject.toml", ".python-version"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    for name, too_old in (("old", 1), ("new", 0)):
        (tmp_path / name).write_text(PYTHON.format(too_old=too_old))
        (tmp_path / name).chmod(0o755)

    def run(python):
        environment = os.environ | {"PYTHON": str(tmp_path / python)}
        return subprocess.run([tmp_path / "run", "info"], env=environment, capture_output=True, text=True)

    return run


def test_an_old_python_is_refused_before_anything_is_made(run, tmp_path):
    result = run("old")
    assert result.returncode == 1 and "Python 3.14 or later" in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_an_old_pythons_environment_is_set_aside_and_the_size_is_announced_once(run, tmp_path):
    subprocess.run([tmp_path / "old", "-m", "venv", tmp_path / ".venv"], check=True)
    first, second = run("new"), run("new")
    assert "6 GB" in first.stderr and len(list(tmp_path.glob(".venv.*"))) == 1
    assert (first.stdout, second.stdout, second.stderr) == ("ran info\n", "ran info\n", "")


def test_the_projects_python_is_preferred_to_the_default_one(run, tmp_path):
    shutil.copy(tmp_path / "old", tmp_path / "python3")
    shutil.copy(tmp_path / "new", tmp_path / f"python{(tmp_path / '.python-version').read_text().strip()}")
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    assert subprocess.check_output([tmp_path / "run", "info"], env=environment, text=True) == "ran info\n"
