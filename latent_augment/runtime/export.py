"""Trace the graphs again after a change to the nets: python -m latent_augment.runtime.export"""

import itertools

import onnx
import torch
from torch import Tensor, nn

from latent_augment.checkpoint import for_inference
from latent_augment.config import WIDTHS, ModelConfig
from latent_augment.recipes import build_model
from latent_augment.runtime import GRAPHS, INPUT_NAMES, graph_path, graph_source


class _WeightsAsInputs(nn.Module):
    """Keeps the exporter from folding any weight into the graph."""

    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.call = lambda weights, inputs: torch.func.functional_call(module, weights, inputs)
        self.names = names

    def forward(self, *tensors: Tensor) -> Tensor:
        count = len(self.names)
        return self.call(dict(zip(self.names, tensors[-count:], strict=True)), tensors[:-count])


def export(name: str, widths: str) -> onnx.ModelProto:
    module, weights = graph_source(name, for_inference(build_model(ModelConfig(widths=widths))))
    inputs = [torch.ones(shape) for shape in GRAPHS[name]]
    module(*inputs)  # fills the caches of constants, which must not be made while tracing
    program = torch.onnx.export(
        _WeightsAsInputs(module, list(weights)).eval(),
        (*inputs, *weights.values()),
        input_names=[*INPUT_NAMES[: len(inputs)], *weights],
        output_names=["output"],
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    graph = (proto := program.model_proto).graph
    del graph.input[len(inputs) :], graph.value_info[:], graph.metadata_props[:]
    for key, weight in weights.items():
        stub = graph.initializer.add(name=key, dims=weight.shape, data_type=onnx.TensorProto.FLOAT)
        stub.data_location = onnx.TensorProto.EXTERNAL
        stub.external_data.add(key="location", value="supplied-at-load")
    for part in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with local paths
    return proto


if __name__ == "__main__":
    for variant in itertools.product(GRAPHS, WIDTHS):
        graph_path(*variant).write_bytes(export(*variant).SerializeToString())
