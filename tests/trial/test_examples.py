"""What a trial reads, and that its labels lie on the pictures that the probe sees."""

import numpy as np
import pytest
import torch

from latent_augment.errors import FootageError
from latent_augment.geometry.fields import cell_centres, sample
from latent_augment.trial import examples
from latent_augment.trial.classical import BASELINES
from latent_augment.trial.reading import read_labelled
from latent_augment.trial.runs import make_pool
from latent_augment.trial.tasks import SIZE, TASKS


def read(path, **options):
    pictures, skipped = read_labelled(path, **options)
    task = examples.task_of(pictures)
    return task, examples.make_examples(pictures, task, skipped), skipped


@pytest.mark.parametrize(
    ("kind", "task", "count"),
    [("coco", "keypoints", 16), ("project", "keypoints", 8), ("masks", "masks", 8), ("yolo", "boxes", 8)],
)
def test_each_format_gives_its_task(write, kind, task, count):
    found, made, skipped = read(write(kind))
    assert (found, len(made), skipped) == (task, count, [])


def test_labels_may_be_named_apart_or_alone(write):
    assert len(read(write("coco") / "labels.json")[1]) == 16
    assert read((yolo := write("yolo", name="b")) / "images", labels=yolo / "labels")[0] == "boxes"


def test_class_folders_ignore_notes_and_name_broken_pictures(write):
    folder = write("classes", name="set/train").parent
    for name in ("LICENSE.txt", "about.json", "train/class0/torn.jpg"):
        (folder / name).write_text("{}")
    task, made, skipped = read(folder)
    assert task == "classes" and sorted(e.category for e in made) == ["class0"] * 4 + ["class1"] * 4
    assert [name for name, _ in skipped] == ["train/class0/torn.jpg"]


def test_what_is_no_data_set_is_named(write):
    with pytest.raises(FootageError, match="holds no labels"):
        read(write("none"))
    folder = write("coco")
    (folder / "more.json").write_bytes((folder / "labels.json").read_bytes())
    with pytest.raises(FootageError, match="both hold labels"):
        read(folder)


def test_a_recording_is_one_group(write):
    assert len({e.group for e in read(write("project", 12, recordings=4))[1]}) == 4


def test_very_many_pictures_are_thinned_before_they_are_read(write, monkeypatch):
    monkeypatch.setattr(examples, "MOST_PICTURES", 5)
    (folder := write("yolo", 9)).joinpath("images/1.jpg").write_text("never opened")
    assert len(examples.make_examples(read_labelled(folder)[0], "boxes", skipped := [])) == 5 and not skipped


@pytest.mark.parametrize("side", [64, 900], ids=["whole", "in a window"])
@pytest.mark.parametrize("kind", ["project", "masks", "yolo"])
def test_labels_follow_the_view_and_the_classical_warp(write, kind, side):
    name, made, _ = read(write(kind, side=side, radius=9 if side == 64 or kind == "project" else 40))
    pool = make_pool(made, task := TASKS[name](made, made))
    views, targets = (torch.from_numpy(part[:, 0]) for part in pool)
    torch.manual_seed(0)
    distortion = BASELINES["mild"].distortion(views := views.permute(0, 3, 1, 2)[:, :1] / 255, True, task.may_spin)
    lit, targets = sample(views, distortion.sources)[:, 0] > 0.3, task.follow(targets, distortion)
    places = cell_centres(SIZE, views.device)

    def middle(mask):
        return torch.stack([(places[:, own].amin(1) + places[:, own].amax(1)) / 2 for own in mask])

    expected = middle(targets > 0) if kind == "masks" else targets.reshape(len(views), 2, 2).mean(1)
    assert np.median((middle(lit) - expected).abs()) < 0.04 < middle(lit).abs().mean()
    assert side == 64 or lit.float().mean() > 0.02, "a small object is seen from close by"
