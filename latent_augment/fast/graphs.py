"""Nets as ONNX graphs, which ONNX Runtime runs several times as fast as torch does."""

import functools
import importlib.util
import io
import os
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_EXPORTER: Any = {"opset_version": 18, "dynamo": False}  # torch's newer one is far too slow to run at a first call


def can_run() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None


def can_trace() -> bool:
    return importlib.util.find_spec("onnx") is not None


def trace(net: nn.Module, *inputs: Tensor) -> bytes:
    """The graph of a frozen net, weights included, for inputs of these shapes."""
    graph: Any = io.BytesIO()
    # The warnings are about shapes, which are meant to be fixed.
    with warnings.catch_warnings(action="ignore"), torch.autocast("cpu", enabled=False):
        torch.onnx.export(net, inputs, graph, input_names=["a", "b"], output_names=["c"], **_EXPORTER)
    return graph.getvalue()


class Graph:
    """Stands in for a net of two inputs. Its session starts at first use, and has no threads, so it survives a fork."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(first) > 1:
            return np.concatenate([self(*pair) for pair in zip(first[:, None], second[:, None], strict=True)])
        return self._session.run(["c"], dict(zip(self._inputs, (first, second), strict=False)))[0]

    @functools.cached_property
    def _inputs(self) -> list[str]:
        """A graph lacks the second if its net does not use it."""
        return [entry.name for entry in self._session.get_inputs()]

    @functools.cached_property
    def _session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds otherwise report to Microsoft
        runtime = importlib.import_module("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])
