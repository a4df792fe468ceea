"""From a shipped name, a path or a Hub address to a model, loaded once in each process."""

import os
import threading
from pathlib import Path

import torch

from latent_augment.errors import WeightsError
from latent_augment.fast import graphs
from latent_augment.model.base import Model
from latent_augment.model.file import GRAPH_PREFIX, read_file, trace_nets, unpack_model
from latent_augment.stages.layers import frozen

Weights = str | os.PathLike[str]

_loaded: dict[tuple[str, torch.device], tuple[tuple[int, ...], Model]] = {}
_locks: dict[int, threading.Lock] = {}  # by process, since a child forked during a load inherits a held lock


def load_model(weights: Weights, device: torch.device) -> Model:
    """The model that the file holds now, ready for inference and shared within this process. Do not modify it."""
    path = find_weights(weights)
    key, status = (os.path.realpath(path), device), path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    with _locks.setdefault(os.getpid(), threading.Lock()), torch.inference_mode(False):
        if key not in _loaded or _loaded[key][0] != version:
            header, tensors = read_file(path)
            model = frozen(unpack_model(header, tensors, path))
            if not model.is_whole:
                raise WeightsError(f"{path} holds only Stage I. Run `latent-augment fit-operator` on it first.")
            if device.type == "cpu" and graphs.can_run():
                stored = {name: tensor for name, tensor in tensors.items() if name.startswith(GRAPH_PREFIX)}
                for name, graph in (stored or trace_nets(model)).items():
                    model.quicker[name.removeprefix(GRAPH_PREFIX)] = graphs.Graph(graph.numpy().tobytes())
            model.reload = load_model, key
            _loaded[key] = version, model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return _loaded[key][1]


def read_model(weights: Weights) -> Model:
    """A fresh copy of the model, on the CPU, that can be trained or edited."""
    path = find_weights(weights)
    return unpack_model(*read_file(path), path)


def shipped_models() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "weights" if (package / "weights").is_dir() else package.parent / "weights"  # a checkout
    return {path.stem: path for path in sorted(folder.glob("*.safetensors"))}


def find_weights(weights: Weights) -> Path:
    name, shipped = os.fspath(weights), shipped_models()
    path = _download(name) if name.startswith("hf://") else shipped.get(name, Path(name).expanduser())
    if not path.is_file():
        raise WeightsError(
            f"There is no weights file at {path}. Give a shipped name ({', '.join(shipped)}), "
            "a file from `latent-augment train`, or hf://owner/repo/file."
        )
    return path


def _download(url: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download, parse_hf_uri
    except ImportError as error:
        raise WeightsError(f'{url} needs huggingface_hub. In a clone, run: pip install ".[hub]"') from error
    try:
        place = parse_hf_uri(url)
        if not place.path_in_repo:
            raise ValueError("It names no file.")
        return Path(hf_hub_download(place.id, place.path_in_repo, repo_type=place.type, revision=place.revision))
    except Exception as error:  # the HTTP client's own errors share no base with the Hub's
        raise WeightsError(
            f"Cannot download {url}: {error} Check the connection, your access, and the form hf://owner/repo/file."
        ) from error
