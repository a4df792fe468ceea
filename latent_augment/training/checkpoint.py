"""How far a run has come, and the checkpoint that lets the same command go on from there."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from latent_augment.errors import TrainingError, WeightsError
from latent_augment.model.base import Model
from latent_augment.model.file import pack_model, read_file, unpack_model, write_file

STAGE_PREFIX = "stage."
_SAVED = ("settings", "seconds", "finished", "losses", "iteration", "fraction", "video_limit", "spent")


def video_limit_of(path: Path, otherwise: float) -> float:
    """That of the checkpoint, if it can be read."""
    try:
        return float(read_file(path)[0]["run"]["video_limit"])
    except WeightsError, KeyError:
        return otherwise


@dataclass
class RunState:
    path: Path
    settings: dict[str, Any]  # a checkpoint serves only a run with the same ones
    model: Model
    started: float  # the monotonic clock's time at the run's start, had it never stopped
    video_limit: float  # a resumed run reads the same video, however much time it is given
    spent: dict[str, float] = field(default_factory=dict)  # seconds, by the kind of work
    finished: list[str] = field(default_factory=list)
    losses: dict[str, dict[str, list[tuple[int, float]]]] = field(default_factory=dict)
    iteration: int = 0  # this and the rest are of the stage under way
    fraction: float = 0.0
    stage_tensors: dict[str, Tensor] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def count(self, work: str, seconds: float) -> None:
        self.spent[work] = round(self.spent.get(work, 0) + seconds, 1)

    def save(self) -> None:
        header, tensors = pack_model(self.model)
        tensors |= {STAGE_PREFIX + name: tensor.clone() for name, tensor in self.stage_tensors.items()}
        try:
            write_file(self.path, header | {"run": {name: getattr(self, name) for name in _SAVED}}, tensors)
        except OSError as error:
            message = f"Cannot write {self.path}: {error.strerror}. Once that is fixed, the same command resumes."
            raise TrainingError(message) from error

    def resume(self, overwrite: bool) -> None:
        """Go on from the checkpoint. One that cannot serve is an error, or with `overwrite` is ignored."""
        try:
            self._resume()
        except (TrainingError, WeightsError) as error:
            if not overwrite:
                raise TrainingError(f"{error} Or pass --overwrite to start again.") from None

    def _resume(self) -> None:
        header, tensors = read_file(self.path)
        run = header["run"]
        run["settings"]["footage"] = run["settings"]["footage"] or self.settings["footage"]
        if changed := [name for name, value in self.settings.items() if run["settings"].get(name) != value]:
            raise TrainingError(f"{self.path} is of a run with other settings ({', '.join(changed)}). Restore them.")
        self.model, self.started = unpack_model(header, tensors, self.path), self.started - run.pop("seconds")
        vars(self).update(run)
        self.stage_tensors = {n.removeprefix(STAGE_PREFIX): t for n, t in tensors.items() if n.startswith(STAGE_PREFIX)}
