import os
import subprocess
import sys

import pytest
import torch

from latent_augment.checkpoint import for_inference
from latent_augment.config import WIDTHS, ModelConfig
from latent_augment.recipes import build_model
from latent_augment.runtime import GRAPHS, accelerate, graph_source


@pytest.mark.parametrize("widths", WIDTHS)
@pytest.mark.parametrize("name", GRAPHS)
def test_each_graph_computes_what_its_module_does_with_any_weights(name, widths):
    """If this fails after a change to the nets, run: python -m latent_augment.runtime.export"""
    torch.manual_seed(0)
    model = build_model(ModelConfig(widths=widths))
    for weight in model.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    accelerate(for_inference(model))
    inputs = [torch.rand(3, *shape[1:]) for shape in GRAPHS[name]]
    inputs[1] *= torch.tensor([1, 10, 300]).view(3, *[1] * (inputs[1].ndim - 1))  # the last step would fold
    expected = graph_source(name, model)[0](*inputs)
    if name != "mover":  # candidates with a score of 0 come in any order
        inputs, expected = [i[:1] for i in inputs], expected[:1, :1]
    actual = torch.from_numpy(model.compiled[name](*(i.numpy() for i in inputs)))[:, : expected.shape[1]]
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_the_runtime_starts_with_its_telemetry_off():
    script = (
        "import importlib, os, latent_augment.runtime as r;"
        "importlib.import_module = lambda name: print(name, os.environ.get('ORT_DISABLE_TELEMETRY'));"
        "r.onnx_runtime()"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "onnxruntime 1\n"
