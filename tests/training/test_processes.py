"""Real runs in processes of their own: killed, resumed, and spread over two ranks."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch

from latent_augment.errors import TrainingError
from latent_augment.model.file import read_file
from latent_augment.training import loop

CHECKPOINTING_OFTEN = (
    "from latent_augment.training import loop; loop.CHECKPOINT_SECONDS = 0; from latent_augment.cli import main; main()"
)
TWO_RANKS = """
import sys, torch
from latent_augment.training import run

def recorded(fabric, plan, stages, progress, examples, *rest, train=run._train):
    train(fabric, plan, stages, progress, examples, *rest)
    state = progress.model.state_dict() | {"operators": progress.model.operators.logarithms}
    torch.save((state, examples.pairs.rows.tolist()), f"{sys.argv[2]}.{fabric.global_rank}")

run._train = recorded
run.train(sys.argv[1], sys.argv[2], iterations=4, devices=2, accelerator="cpu", cache=sys.argv[3], progress=False)
"""
LONG = {"iterations": 30, "stages": ["encoder"]}


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_resumes_to_the_same_model(name, quick, balls, tmp_path):
    out, checkpoint = tmp_path / "stopped", tmp_path / "stopped.checkpoint"
    options = ["--out", out, "--iterations", "30", "--accelerator", "cpu", "--cache", balls.parent / "cache"]
    process = subprocess.Popen(
        [sys.executable, "-c", CHECKPOINTING_OFTEN, "train-encoder", balls, *options],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())},
    )
    while not checkpoint.exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1]
    assert not out.exists()
    assert 0 < read_file(checkpoint)[0]["run"]["iteration"] < 30

    with pytest.raises(TrainingError, match=r"other settings \(seed\)"):
        quick("stopped", seed=1, **LONG)
    torch.testing.assert_close(read_file(quick("stopped", **LONG))[1], read_file(quick("unbroken", **LONG))[1])


def test_a_full_disk_keeps_the_last_checkpoint(quick, tmp_path, monkeypatch):
    room = [2]

    def write(_):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", write)
    with pytest.raises(TrainingError, match=r"No space.*resumes"):
        quick()
    assert read_file(tmp_path / "model.safetensors.checkpoint")[0]["run"]["iteration"] == 2


def test_two_ranks_see_different_pairs_and_end_equal(balls, tmp_path):
    script, out = tmp_path / "two_ranks.py", tmp_path / "model"
    script.write_text(TWO_RANKS)
    subprocess.run([sys.executable, script, balls, out, balls.parent / "cache"], check=True, timeout=300)
    (first, first_rows), (second, second_rows) = (torch.load(f"{out}.{rank}") for rank in (0, 1))
    assert not set(first_rows) & set(second_rows)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert torch.equal(read_file(out)[1]["operators.logarithms"], first["operators"])
