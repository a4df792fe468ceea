import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

FOLDER = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example, and gives its variables and the numbers on each line that it prints."""

    def run(name):
        monkeypatch.chdir(tmp_path)
        torch.manual_seed(0)
        variables = runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return variables, [[float(number) for number in re.findall(r"-?\d+\.?\d*", line)] for line in lines]

    return run


def test_every_example_has_a_test():
    assert [path.stem for path in FOLDER.glob("*.py") if f"test_{path.stem}" not in globals()] == []


def test_albumentations_keypoints(run):
    variables, (shifts, box, _) = run("albumentations_keypoints")
    rows, columns = variables["output"]["mask"].nonzero()
    assert 1 < np.abs(shifts).max() < 30
    assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1.5)


def test_kornia_batches(run):
    _, distances = run("kornia_batches")
    assert np.shape(distances) == (4, 8) and np.max(distances) < 30
    assert 0.5 < np.mean(np.array(distances) > 0) < 1


def test_torchvision_classifier(run):
    _, (first, _, last) = run("torchvision_classifier")
    assert last[1] < 0.8 * first[1]


def test_train_own_class(run):
    assert 2 < run("train_own_class")[1][-1][0] < 70
