"""Run what needs a GPU and print what the docs need: the CUDA tests, the batch timings and a minute of training.

./run gpu                  # or, in an environment of your own: python benchmarks/gpu.py
./run gpu --device cpu     # a rehearsal, in which the CUDA tests skip
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]


def step(title: str, *arguments: str | Path) -> bool:
    """A failure does not stop the later steps, since GPU time may be scarce."""
    print(f"\n## {title}\n", flush=True)
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return not subprocess.run([sys.executable, *arguments], cwd=ROOT, env=os.environ | {"PYTHONPATH": paths}).returncode


def train_for_a_minute(device: str) -> bool:
    sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
    from synthetic import write_footage

    from latent_augment.model.loading import read_model

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        footage, out = write_footage(work / "balls", clips=16, scene=True, step=12), work / "balls.safetensors"
        options = "--out", out, "--minutes", "1", "--accelerator", device, "--cache", work / "cache", "--no-progress"
        if not step("Training, for docs/results.md", "-m", "latent_augment", "train", footage, *options):
            return False
        card = read_model(out).card
    print(json.dumps({key: card[key] for key in ("training", "scores")}, indent=1))
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    device = parser.parse_args().device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA GPU. Check nvidia-smi, and that torch is a CUDA build.")
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, torch {torch.__version__}")
    passed = {
        "tests": step("Tests", "-m", "pytest", "-q", "tests/gpu/test_real_cuda.py"),
        "timings": step("Timings, for docs/speed.md", "benchmarks/speed.py", "batches", "--device", device),
        "training": train_for_a_minute(device),
    }
    if failed := [name for name, good in passed.items() if not good]:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
