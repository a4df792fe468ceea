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
from latent_augment.integrity import check_model, checksum
from latent_augment.model import Model
from latent_augment.recipes import build_model
from latent_augment.runtime import accelerate
from latent_augment.stages.layers import ConvBlock
from latent_augment.stages.operator import OperatorBank

FORMAT_VERSION = 2
HEADER_KEY, CHECKSUM_KEY = "latent_augment", "sha256"
SHIPPED = ("faces",)

Weights = str | os.PathLike[str]

_loaded: dict[tuple[str, torch.device], tuple[tuple[int, ...], Model]] = {}
_loading = threading.Lock()


def _renew_lock() -> None:
    global _loading
    _loading = threading.Lock()


def load_model(weights: Weights, device: torch.device) -> Model:
    """The model that the file holds now, ready for inference and shared within this process. Do not modify it."""
    path = find_weights(weights)
    key, status = (os.path.realpath(path), device), path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if not _loaded and hasattr(os, "register_at_fork"):  # a child forked during a load would inherit a held lock
        os.register_at_fork(after_in_child=_renew_lock)
    with _loading, torch.inference_mode(False):
        if key not in _loaded or _loaded[key][0] != version:
            model = read_model(path)
            if not model.motions:
                raise WeightsError(f"{path} holds only Stage I. Run `latent-augment fit-operator` on it first.")
            accelerate(for_inference(model).to(device, memory_format=torch.channels_last))  # type: ignore[call-overload]
            _loaded[key] = version, model
        return _loaded[key][1]


def for_inference(model: Model) -> Model:
    """Freeze the model and fold its batch normalisation, in place."""
    for block in [module for module in model.modules() if isinstance(module, ConvBlock)]:
        block.fold()
    return model.eval().requires_grad_(False)


def read_model(weights: Weights) -> Model:
    """A fresh copy of the model, on the CPU. `weights` is a shipped name, a file or "hf://owner/repo/file"."""
    path = find_weights(weights)
    return unpack_model(*read_file(path), path)


def save_model(model: Model, path: Weights) -> None:
    """Write the model. A failure leaves an existing file as it was."""
    write_file(Path(path), *pack_model(model))


def find_weights(weights: Weights) -> Path:
    name = os.fspath(weights)
    if name in SHIPPED:
        package = Path(__file__).parent
        folder = package / "weights" if (package / "weights").is_dir() else package.parent / "weights"  # a checkout
        return folder / f"{name}.safetensors"
    path = _download(name) if name.startswith("hf://") else Path(name).expanduser()
    if not path.is_file():
        raise WeightsError(
            f"There is no weights file at {path}. Give a shipped name ({', '.join(SHIPPED)}), "
            "a file from `latent-augment train`, or hf://owner/repo/file."
        )
    return path


def _download(url: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download, parse_hf_uri
    except ImportError as error:
        raise WeightsError(f'{url} needs huggingface_hub 1.14. In a clone, run: pip install ".[hub]"') from error
    try:
        place = parse_hf_uri(url)
        if not place.path_in_repo:
            raise ValueError("It names no file.")
        return Path(hf_hub_download(place.id, place.path_in_repo, repo_type=place.type, revision=place.revision))
    except Exception as error:  # the HTTP client's own errors share no base with the Hub's
        raise WeightsError(
            f"Cannot download {url}: {error} Check the connection, your access, and the form hf://owner/repo/file."
        ) from error


def pack_model(model: Model) -> tuple[dict[str, Any], dict[str, Tensor]]:
    header = {
        "config": dataclasses.asdict(model.config),
        "motions": model.motions,
        "default_motions": model.default_motions,
        "card": model.card,
    }
    bank = {f"operators.{name}": torch.tensor(a) for name, a in dataclasses.asdict(model.operators).items()}
    return header, model.state_dict() | bank


def unpack_model(header: dict[str, Any], tensors: dict[str, Tensor], path: Path) -> Model:
    try:
        with torch.device("meta"):  # so that building takes nothing from the user's random stream
            model = build_model(ModelConfig(**header["config"]))
        model.load_state_dict({name: tensors[name].to(t.dtype) for name, t in model.state_dict().items()}, assign=True)
        bank = [tensors[f"operators.{name}"].double().numpy() for name in ("logarithms", "residuals")]
        model.operators, model.card = OperatorBank(*bank), dict(header["card"])
        model.motions, model.default_motions = tuple(header["motions"]), tuple(header["default_motions"])
        check_model(model)
    except (KeyError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise _damaged(path, f"{type(error).__name__}: {error}") from error
    return model.eval()


def read_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and tensors of a model file or a training checkpoint."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Cloned, because the tensors would otherwise change or vanish with the mapped file.
            names = file.keys() if HEADER_KEY in metadata else ()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        header = json.loads(metadata.get(HEADER_KEY, "{}"))
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise WeightsError(
            f"{path} is truncated, or is not a safetensors file ({error}). Copy or download it again."
        ) from error
    except OSError as error:
        raise WeightsError(f"Cannot read {path}: {error}") from error
    if not isinstance(header, dict) or "format_version" not in header:
        raise WeightsError(f"{path} is not a latent-augment model. Give a file from `latent-augment train`.")
    if type(version := header["format_version"]) is not int or version < 1:
        raise _damaged(path, f"its format version is {version!r}")
    if version > FORMAT_VERSION:
        raise WeightsError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade latent-augment."
        )
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != checksum(metadata[HEADER_KEY], tensors):
        raise _damaged(path, "its checksum does not match")
    if version == 1 and isinstance(header.get("config"), dict):  # which had only the wide nets
        header["config"]["widths"] = "wide"
    return header, tensors


def _damaged(path: Path, cause: str) -> WeightsError:
    return WeightsError(f"{path} is damaged ({cause}). Copy or train it again.")


def write_file(path: Path, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Write atomically: the path holds the old file or the whole new one."""
    text = json.dumps({"format_version": FORMAT_VERSION} | header)
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    content = safetensors.torch.save(tensors, {HEADER_KEY: text, CHECKSUM_KEY: checksum(text, tensors)})
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
