"""The CPU fast path: the same nets, run by ONNX Runtime where the `fast` extra is installed.

The graphs beside this file are traced from the torch modules by `export.py` and hold no weights, so they serve
every model of the default recipe.
"""

import functools
import importlib.util
import os
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from latent_augment.config import GENERATOR_NOISE, VIEW_SIZE, ModelConfig
from latent_augment.model import Model
from latent_augment.search import SEARCH_SIZE

LATENTS = ModelConfig().latents
INPUT_NAMES = ("input0", "input1", "input2")

# The input shapes of each graph, for one object.
GRAPHS = {
    "mover": [(1, 1, 2 * VIEW_SIZE, 2 * VIEW_SIZE), (1, LATENTS, 2 * LATENTS + 1), (1, GENERATOR_NOISE + LATENTS)],
    **{f"locator-{size}": [(1, 1, 2 * size, 2 * size), (1, 3)] for size in (VIEW_SIZE, SEARCH_SIZE)},
}


def accelerate(model: Model) -> None:
    """Switch a frozen model to the graphs, if they can serve it."""
    config = model.config
    fits = model.device.type == "cpu" and config.recipe == "warp" and config.latents == LATENTS
    if fits and importlib.util.find_spec("onnxruntime"):
        model.compiled = {name: Graph(name, model) for name in GRAPHS if name == "mover" or config.has_locator}


def graph_path(name: str, widths: str) -> Path:
    return Path(__file__).parent / widths / f"{name}.onnx"


def graph_source(name: str, model: Model) -> tuple[nn.Module, dict[str, Tensor]]:
    """The module that a graph is traced from, and the weights that it reads."""
    module = model if name == "mover" else model.locator
    assert module is not None
    return module, {key: value for key, value in module.state_dict().items() if not key.startswith("locator.")}


@functools.cache
def onnx_runtime() -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds otherwise report to Microsoft
    return importlib.import_module("onnxruntime")


class Graph:
    """Stands in for a module. Its session starts at the first call, and has no threads, so it survives a fork."""

    def __init__(self, name: str, model: Model) -> None:
        self.path, self.weights = graph_path(name, model.config.widths), graph_source(name, model)[1]
        self.session: Any = None

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        if len(inputs[0]) > 1:
            return np.concatenate([self(*(array[row, None] for array in inputs)) for row in range(len(inputs[0]))])
        return (self.session or self._start()).run(["output"], dict(zip(INPUT_NAMES, inputs, strict=False)))[0]

    def _start(self) -> Any:
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        values = [runtime.OrtValue.ortvalue_from_numpy(w.contiguous().numpy()) for w in self.weights.values()]
        options.add_external_initializers(list(self.weights), values)
        self.session = runtime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        return self.session
