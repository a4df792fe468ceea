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
    onnx = importlib.import_module("onnx")
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph.getvalue()))
    _make_branches(onnx.helper, model.graph)
    return model.SerializeToString()


def _make_branches(helper: Any, graph: Any) -> None:
    """A trace runs both sides of `new.where(flag, old)`. For a single flag, make `new` only when it is set."""
    nodes = list(graph.node)
    shapes = {value.name: value.type.tensor_type.shape.dim for value in graph.value_info}
    flags = {name for name, shape in shapes.items() if [axis.dim_value for axis in shape[1:]] == [1, 1, 1]}
    for choice in [node for node in nodes if node.op_type == "Where" and node.input[0] in flags]:
        flag, new, old = choice.input
        needed = {flag, old, graph.output[0].name}
        for node in reversed(nodes):  # Backwards, so that a node's readers come before it.
            if node is not choice and not needed.isdisjoint(node.output):
                inside = [inner for attribute in node.attribute for inner in attribute.g.node]  # of an earlier choice
                needed.update(name for reader in (node, *inside) for name in reader.input)
        branch = [node for node in nodes if needed.isdisjoint(node.output)]
        nodes = [node for node in nodes if not needed.isdisjoint(node.output)]
        unchanged = [helper.make_node("Identity", [old], [new + "/not"])]
        for side, steps in (("then_branch", branch), ("else_branch", unchanged)):
            output = helper.make_empty_tensor_value_info(steps[-1].output[0])
            choice.attribute.append(helper.make_attribute(side, helper.make_graph(steps, side, [], [output])))
        choice.op_type, choice.input[:] = "If", [flag]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)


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
