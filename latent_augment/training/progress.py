"""How far a run has come, and the checkpoint that lets the same command go on from there."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from latent_augment.checkpoint import pack_model, read_file, unpack_model, write_file
from latent_augment.errors import TrainingError
from latent_augment.model import Model

STAGE_PREFIX = "stage."


@dataclass
class Progress:
    path: Path
    settings: dict[str, Any]  # a checkpoint serves only a run with the same ones
    model: Model
    started: float  # the monotonic clock's time at the run's start, had it never stopped
    finished: list[str] = field(default_factory=list)
    losses: dict[str, dict[str, list[tuple[int, float]]]] = field(default_factory=dict)
    # Of the stage under way:
    iteration: int = 0
    fraction: float = 0.0
    stage_tensors: dict[str, Tensor] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def finish(self, stage: str) -> None:
        self.finished.append(stage)
        self.iteration, self.fraction, self.stage_tensors = 0, 0.0, {}

    def save(self) -> None:
        header, tensors = pack_model(self.model)
        header["run"] = {
            name: getattr(self, name) for name in ("settings", "seconds", "finished", "losses", "iteration", "fraction")
        }
        tensors |= {STAGE_PREFIX + name: tensor.clone() for name, tensor in self.stage_tensors.items()}
        try:
            write_file(self.path, header, tensors)
        except OSError as error:
            raise TrainingError(
                f"Cannot write {self.path}: {error.strerror}. Once that is fixed, the same command resumes."
            ) from error

    def resume(self, overwrite: bool) -> None:
        """Go on from the checkpoint. One with other settings is an error, or with `overwrite` is ignored."""
        header, tensors = read_file(self.path)
        run = header["run"]
        if changed := [name for name, value in self.settings.items() if run["settings"].get(name) != value]:
            if overwrite:
                return
            raise TrainingError(
                f"{self.path} holds an unfinished run with other settings ({', '.join(changed)}). "
                "Restore them to resume it, or pass --overwrite to start again."
            )
        self.model = unpack_model(header, tensors, self.path)
        self.started -= run["seconds"]
        self.finished, self.losses = run["finished"], run["losses"]
        self.iteration, self.fraction = run["iteration"], run["fraction"]
        self.stage_tensors = {
            name.removeprefix(STAGE_PREFIX): tensor for name, tensor in tensors.items() if name.startswith(STAGE_PREFIX)
        }
