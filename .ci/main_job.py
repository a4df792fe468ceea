"""The main job, for a copy installed in the given folder with no extras."""

import sys
from importlib.util import find_spec
from pathlib import Path

from click.testing import CliRunner
from PIL import Image
from torchvision.transforms import v2

import latent_augment
from latent_augment.cli import main
from latent_augment.evaluation.preview import PORTRAIT

assert Path(latent_augment.__file__).is_relative_to(sys.argv[1]), latent_augment.__file__
assert not any(map(find_spec, ["albumentations", "av", "cv2", "kornia", "matplotlib", "onnxruntime"]))

portrait = Image.open(PORTRAIT)
moved = v2.Compose([latent_augment.LatentLinearAugment(p=1, steps=4)])(portrait)
assert moved.size == portrait.size and moved.tobytes() != portrait.tobytes()

for command in (["preview", "--out", "sheet.png"], ["info"], ["apply", str(PORTRAIT), "variants", "--overwrite"]):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
result = CliRunner().invoke(main, ["train", ".", "--out", "model.safetensors"])
assert result.exit_code == 1 and 'pip install ".[train]"' in result.output, result.output
print("The main job works from", sys.argv[1])
