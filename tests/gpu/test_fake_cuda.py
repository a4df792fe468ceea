import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(not torch.backends.cuda.is_built() or torch.cuda.device_count() > 0, reason="needs CUDA, no GPU")
def test_the_cuda_paths_on_fake_tensors():
    checks = Path(__file__).with_name("on_fake_cuda.py")
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", checks], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
