import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from latent_augment import LatentLinearAugment
from latent_augment.cli import main
from latent_augment.errors import FootageError
from latent_augment.geometry.devices import CPU
from latent_augment.trial import trial
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.examples import make_examples, task_of
from latent_augment.trial.reading import read_labelled
from latent_augment.trial.runs import Learner, make_pool
from latent_augment.trial.tasks import TASKS

QUICK = {"workers": 1, "progress": False, "rounds": 4, "baseline": "mild", "device": "cpu"}


def test_it_finds_that_scenery_helps_a_net_that_has_seen_none(write):
    plain, cluttered = write("masks"), write("masks", 12, "test", first=50, cluttered=True)
    state, settings = torch.get_rng_state(), [{"steps": 0, "scenery": 1}]
    report = trial(plain, test=cluttered, settings=settings, region="mask", iterations=40, **QUICK)
    assert report.helps and report.cut.low > 10 and report.code in str(report)
    transform = eval(report.code, {"LatentLinearAugment": LatentLinearAugment})
    assert (transform.scenery, transform.region) == (1, "mask")
    assert torch.equal(state, torch.get_rng_state())


def test_a_model_that_finds_nothing_gains_nothing(write):
    report = trial(write("project"), **QUICK)
    assert not report.helps and report.code is None and str(report).startswith("No gain was found")


def test_a_motion_too_small_to_matter_gains_nothing(write):
    report = trial(write("project"), settings=[{"steps": 0.02}], region="full", iterations=10, **QUICK)
    assert report.changed and not report.helps and abs(report.cut.mean) < 3 and "No gain" in str(report)


@pytest.mark.parametrize("kind", ["project", "yolo", "classes"])
def test_each_probe_learns(write, kind):
    folder = write(kind, 16)
    for file in sorted(folder.glob("class0/*")):
        file.write_bytes((write("none", 1, "other", int(file.stem), radius=6) / file.name).read_bytes())
    pictures = read_labelled(folder)[0]
    examples = make_examples(pictures, name := task_of(pictures), [])
    pool = make_pool(examples, task := TASKS[name](examples, examples))
    before, after = (
        Learner(task, 1, False, CPU, None, iterations).errors(BASELINES["mild"], pool, np.arange(16), pool, 0).mean()
        for iterations in (1, 70)
    )
    assert after < 0.5 * before


def test_test_sets_that_do_not_fit_are_named(write):
    with pytest.raises(FootageError, match="has 3 keypoints"):
        trial(write("project"), test=write("coco", name="test"), **QUICK)
    with pytest.raises(FootageError, match="No picture has masks"):
        trial(write("project"), task="masks", **QUICK)


def test_the_command_tries_every_kind_of_setting_in_two_processes(write):
    arguments = f"trial {write('masks', 4)} --region mask --iterations 2 --workers 2 --device cpu --no-progress --json"
    report = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert (report["task"], report["rounds"], len(report["cut"])) == ("masks", 8, 3)
    assert all(any(name in tried for tried in report["tried"]) for name in ("defaults", "steps", "motions", "scenery"))
