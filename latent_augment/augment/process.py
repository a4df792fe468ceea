"""Which rank this process belongs to, and which GPU is its own."""

import os
from typing import Any, NamedTuple

import torch
import torch.distributed
from torch.utils.data import get_worker_info

from latent_augment.geometry.devices import CPU


class Parent(NamedTuple):
    """What a spawned DataLoader worker cannot find out for itself. It travels in the transform's pickle."""

    rank: int = 0
    gpu: int | None = None

    @classmethod
    def here(cls) -> Parent:
        return cls(current_rank(cls()), torch.cuda.current_device() if torch.cuda.is_initialized() else None)


def current_rank(parent: Parent) -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    if parent.rank and get_worker_info() is not None:
        return parent.rank
    return _from_environment("RANK")


def worker_seed() -> int:
    """A number that differs between DataLoader workers and between their lifetimes; 0 outside a worker."""
    return getattr(get_worker_info(), "seed", 0)


def speaks_for_the_run(parent: Parent) -> bool:
    """True in one process of a run, so that a warning is not repeated by every rank and worker."""
    return current_rank(parent) == 0 and getattr(get_worker_info(), "id", 0) == 0


def choose_device(named: Any, pictures: torch.device, parent: Parent) -> torch.device:
    """Where the nets run. Pictures that are already on an accelerator stay on it."""
    if pictures.type != "cpu":
        return pictures
    return CPU if named is None else resolve_device(named, parent)


def resolve_device(named: str | torch.device, parent: Parent) -> torch.device:
    """The named device, with a bare "cuda" meaning this rank's GPU."""
    device = torch.device(named)
    if device.type != "cuda":
        return CPU if device.type == "cpu" else device
    _start_cuda()
    if device.index is not None:
        return device
    # GPU 0 is also what a process gets that has not chosen one, so LOCAL_RANK overrules it.
    chosen = torch.cuda.current_device() or (parent.gpu if get_worker_info() is not None else None)
    return torch.device("cuda", chosen or _from_environment("LOCAL_RANK") % torch.cuda.device_count())


def _start_cuda() -> None:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:  # The latter from a build without CUDA.
        if get_worker_info() is None:
            raise RuntimeError(f'device="cuda" needs a GPU, and CUDA cannot start ({error}). Use the CPU.') from error
        raise RuntimeError(
            f"CUDA cannot start in this DataLoader worker ({error}). It never can in a worker that was forked after "
            'its parent used CUDA. Either give the DataLoader multiprocessing_context="spawn", or take the transform '
            "out of the dataset and augment whole batches with latent_augment.AugmentedLoader."
        ) from error


def _from_environment(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0
