"""The model file: one safetensors file that describes itself. A training checkpoint is one with more in it."""

import copy
import dataclasses
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from latent_augment.config import ModelConfig
from latent_augment.errors import WeightsError
from latent_augment.fast import graphs
from latent_augment.files.atomic import atomic_write
from latent_augment.geometry.devices import CPU
from latent_augment.model.base import Model
from latent_augment.model.drawing import PaperModel
from latent_augment.model.integrity import check_model, check_values, checksum, damage_is_named
from latent_augment.model.migration import migrate
from latent_augment.model.warping import WarpModel
from latent_augment.stages.layers import frozen
from latent_augment.stages.operator import OperatorBank

FORMAT_VERSION = 6
HEADER_KEY, CHECKSUM_KEY, GRAPH_PREFIX = "latent_augment", "sha256", "graphs."


def build_model(config: ModelConfig) -> Model:
    """An untrained model."""
    return ({"warp": WarpModel, "paper": PaperModel}[config.recipe] if "motion" in config.heads else Model)(config)


def save_model(model: Model, path: Path) -> None:
    """Write the model, with its nets' graphs where they can be traced. A failure leaves an existing file as it was."""
    header, tensors = pack_model(model)
    traced = trace_nets(frozen(copy.deepcopy(model))) if model.is_whole else {}
    write_file(path, header, tensors | traced)


def trace_nets(model: Model) -> dict[str, Tensor]:
    """A frozen model's graphs, as the bytes that its file holds. They only spare `load_model` the tracing."""
    traced = {}
    for name, (net, size, numbers) in model.nets().items() if graphs.can_trace() else ():
        shapes = (1, 4, size, size), (1, numbers)
        inputs = [torch.ones(shape, dtype=torch.float32, device=CPU) for shape in shapes]
        traced[GRAPH_PREFIX + name] = torch.frombuffer(bytearray(graphs.trace(net, *inputs)), dtype=torch.uint8)
    return traced


def pack_model(model: Model) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header = {name: getattr(model, name) for name in ("motions", "default_motions", "card")}
    bank = {"operators.logarithms": model.operators.logarithms, "operators.residuals": model.operators.residuals}
    return header | {"config": dataclasses.asdict(model.config)}, model.state_dict() | bank


def unpack_model(header: dict[str, Any], tensors: dict[str, Tensor], path: Path) -> Model:
    with damage_is_named(path):
        config: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in header["config"].items()}
        with torch.device("meta"):  # so that building takes nothing from the user's random stream
            model = build_model(ModelConfig(**config))
        dtypes = {name: torch.float32 if t.is_floating_point() else t.dtype for name, t in model.state_dict().items()}
        state = {name: tensors[name].to(dtype) for name, dtype in dtypes.items()}
        bank = {
            name: tensors[name].to(torch.promote_types(tensors[name].dtype, torch.float32))
            for name in ("operators.logarithms", "operators.residuals")
        }
        check_values(state | bank)
        model.load_state_dict(state, assign=True)
        model.operators, model.card = OperatorBank(*bank.values()), dict(header["card"])
        model.motions, model.default_motions = tuple(header["motions"]), tuple(header["default_motions"])
        check_model(model)
    return model.eval()


def read_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and the tensors, in today's format."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Cloned, because the tensors would otherwise change or vanish with the mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in (file.keys() if HEADER_KEY in metadata else ())}
    except (safetensors.SafetensorError, OSError) as error:
        raise WeightsError(f"{path} is truncated, unreadable or not a safetensors file ({error}).") from error
    if HEADER_KEY not in metadata:
        raise WeightsError(f"{path} is not a latent-augment model. Give a file from `latent-augment train`.")
    with damage_is_named(path):
        header = json.loads(metadata[HEADER_KEY])
        if type(version := header["format_version"]) is not int or version < 1:
            raise ValueError(f"its format version is {version!r}")
        if version > FORMAT_VERSION:
            raise WeightsError(f"{path} has format version {version}, which is too new. Upgrade latent-augment.")
        if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != checksum(metadata[HEADER_KEY], tensors):
            raise ValueError("its checksum does not match")
        if CHECKSUM_KEY not in metadata or version < FORMAT_VERSION:  # The graphs may then be of other nets.
            tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(GRAPH_PREFIX)}
        if version < FORMAT_VERSION:
            migrate(header, tensors)
    return header | {"format_version": FORMAT_VERSION}, tensors


def write_file(path: Path, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION} | header)
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_write(path, durable=True) as file:
        file.write(safetensors.torch.save(tensors, {HEADER_KEY: text, CHECKSUM_KEY: checksum(text, tensors)}))
