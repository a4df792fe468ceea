"""The model file, one self-describing safetensors file, and the cache that loads each one once."""

import dataclasses
import json
import os
import threading
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from latent_augment.config import ModelConfig
from latent_augment.errors import WeightsError
from latent_augment.model import Model
from latent_augment.recipes import build_model
from latent_augment.runtime import accelerate
from latent_augment.stages.layers import ConvBlock
from latent_augment.stages.operator import OperatorBank

FORMAT_VERSION = 2
HEADER_KEY = "latent_augment"
SHIPPED = ("faces",)

Weights = str | os.PathLike[str]

_loaded: dict[tuple[str, torch.device], Model] = {}
_loading = threading.Lock()


def _renew_lock() -> None:
    global _loading
    _loading = threading.Lock()


def load_model(weights: Weights, device: torch.device) -> Model:
    """The model, ready for inference and shared by all callers in this process. Do not modify it."""
    name = os.fspath(weights)
    key = (name if name in SHIPPED or name.startswith("hf://") else os.path.abspath(name), device)
    if (model := _loaded.get(key)) is not None:
        return model
    if not _loaded and hasattr(os, "register_at_fork"):  # a child forked during a load would inherit a held lock
        os.register_at_fork(after_in_child=_renew_lock)
    with _loading, torch.inference_mode(False):
        if key not in _loaded:
            model = read_model(weights)
            if not model.motions:
                raise WeightsError(f"{name} holds only Stage I. Run `latent-augment fit-operator` on it first.")
            accelerate(for_inference(model).to(device, memory_format=torch.channels_last))  # type: ignore[call-overload]
            _loaded[key] = model
        return _loaded[key]


def for_inference(model: Model) -> Model:
    """Freeze the model and fold its batch normalisation, in place."""
    for block in [module for module in model.modules() if isinstance(module, ConvBlock)]:
        block.fold()
    return model.eval().requires_grad_(False)


def read_model(weights: Weights) -> Model:
    """A fresh copy of the model, on the CPU. `weights` is a shipped name, a file or "hf://owner/repo/file"."""
    path = find_weights(weights)
    header, tensors = read_file(path)
    try:
        return unpack_model(header, tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise WeightsError(f"{path} is damaged ({error}). Copy or train it again.") from error


def save_model(model: Model, path: Weights) -> None:
    """Write the model. A failure leaves an existing file as it was."""
    write_file(Path(path), *pack_model(model))
    for key in [key for key in _loaded if key[0] == os.path.abspath(path)]:
        del _loaded[key]


def find_weights(weights: Weights) -> Path:
    name = os.fspath(weights)
    if name in SHIPPED:
        package = Path(__file__).parent
        folder = package / "weights" if (package / "weights").is_dir() else package.parent / "weights"  # a checkout
        return folder / f"{name}.safetensors"
    if name.startswith("hf://"):
        return _download(name)
    return Path(name).expanduser()


def _download(url: str) -> Path:
    parts = url.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise WeightsError(f"{url} does not name a file. Write it as hf://owner/repo/file.")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise WeightsError(f'{url} needs huggingface_hub. In a clone, run: pip install ".[hub]"') from error
    try:
        return Path(hf_hub_download("/".join(parts[:2]), parts[2]))
    except (OSError, ValueError) as error:
        raise WeightsError(f"Cannot download {url}. Check its name and your access to it. {error}") from error


def pack_model(model: Model) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header = {
        "config": dataclasses.asdict(model.config),
        "motions": model.motions,
        "default_motions": model.default_motions,
        "card": model.card,
    }
    bank = {f"operators.{name}": torch.tensor(a) for name, a in dataclasses.asdict(model.operators).items()}
    return header, model.state_dict() | bank


def unpack_model(header: dict[str, Any], tensors: dict[str, Tensor]) -> Model:
    with torch.device("meta"):  # so that building takes nothing from the user's random stream
        model = build_model(ModelConfig(**header["config"]))
    model.load_state_dict({name: tensors[name] for name in model.state_dict()}, assign=True)
    model.operators = OperatorBank(tensors["operators.logarithms"].numpy(), tensors["operators.residuals"].numpy())
    model.motions, model.default_motions = tuple(header["motions"]), tuple(header["default_motions"])
    model.card = header["card"]
    return model.eval()


def read_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and tensors of a model file or a training checkpoint."""
    if not path.is_file():
        raise WeightsError(
            f"There is no weights file at {path}. Give a shipped name ({', '.join(SHIPPED)}), "
            "a file from `latent-augment train`, or hf://owner/repo/file."
        )
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(HEADER_KEY, "{}"))
            if "format_version" not in header:
                raise WeightsError(f"{path} is not a latent-augment model. Give a file from `latent-augment train`.")
            if header["format_version"] > FORMAT_VERSION:
                raise WeightsError(
                    f"{path} has format version {header['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade latent-augment."
                )
            if header["format_version"] == 1:  # which had only the wide nets
                header["config"] = header.get("config", {}) | {"widths": "wide"}
            # Cloned, because the tensors would otherwise change or vanish with the mapped file.
            return header, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise WeightsError(
            f"{path} is truncated, or is not a safetensors file ({error}). Copy or download it again."
        ) from error


def write_file(path: Path, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Write atomically: the path holds the old file or the whole new one."""
    metadata = {HEADER_KEY: json.dumps({"format_version": FORMAT_VERSION} | header)}
    content = safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, metadata)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
