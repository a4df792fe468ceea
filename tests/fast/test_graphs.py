import os
import subprocess
import sys

import pytest
import torch

from latent_augment.fast import graphs
from latent_augment.model.loading import load_model

NETS = ["motion", "locator-64", "locator-128", "locator-192", "outline"]


@pytest.mark.parametrize("name", NETS)
def test_each_shipped_graph_computes_what_its_net_does(name):
    """If this fails after a change to the nets' code, raise the format version and drop older files' graphs."""
    torch.manual_seed(0)
    model = load_model("faces", torch.device("cpu"))
    net, size, numbers = model.nets()[name]
    samples, given = torch.rand(3, 4, size, size), torch.rand(3, numbers)
    if name == "motion":
        given[:, :2] = torch.tensor([[0, 0.01], [5, 3], [11, 60]])  # the last step would fold
        given[:2, 2 + model.noise_size :] = -1  # the model's own outline
    expected, actual = net(samples, given), torch.from_numpy(model.quicker[name](samples.numpy(), given.numpy()))
    if "locator" in name:  # candidates with a score of 0 come in any order
        expected, actual = expected[:, 0], actual[:, 0]
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)


def test_a_file_with_graphs_needs_no_tracing(monkeypatch):
    monkeypatch.setattr("latent_augment.model.loading._loaded", {})
    monkeypatch.delattr(graphs, "trace")
    assert set(load_model("faces", torch.device("cpu")).quicker) == set(NETS)


def test_the_runtime_starts_with_its_telemetry_off():
    script = (
        "import importlib, os, sys; from latent_augment.fast.graphs import Graph;"
        "importlib.import_module = lambda name: sys.exit(print(name, os.environ.get('ORT_DISABLE_TELEMETRY')));"
        "Graph(b'')._session"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "onnxruntime 1\n"


class Choosing(torch.nn.Module):
    def forward(self, values, flags):
        first, second = (flag.view(-1, 1, 1, 1) > 0 for flag in flags.unbind(1))
        shared = values.sin()
        values = (shared.exp() + 1).where(first, values)
        return (values.tanh() * shared).where(second, values)


@pytest.mark.parametrize("flags", [[0.0, 0], [0.0, 1], [1.0, 0], [1.0, 1]])
def test_a_graph_computes_only_the_side_that_a_flag_chooses(flags):
    import onnx

    values, flags = torch.linspace(-1, 1, 8).view(1, 2, 2, 2), torch.tensor([flags])
    content = graphs.trace(Choosing(), values, 1 - flags)
    actual = graphs.Graph(content)(values.numpy(), flags.numpy())
    torch.testing.assert_close(torch.from_numpy(actual), Choosing()(values, flags))
    always = {node.op_type for node in onnx.load_from_string(content).graph.node}
    assert "Sin" in always and not {"Exp", "Tanh"} & always
