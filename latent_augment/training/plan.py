"""What a run was asked to do, checked before any work starts, and how its time is shared out."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from latent_augment.config import RECIPES, Recipe
from latent_augment.errors import TrainingError

STAGES = ("encoder", "operator", "generator")
FINDERS = ("locator", "outline")  # They learn with the encoder, unless they are kept or asked for alone.
SHARES = {"locator": 0.25, "outline": 0.25, "encoder": 0.63, "generator": 0.06}  # of the time, in proportion
VARIED = 2.2  # times the time for FINDERS, where the scenery changes from clip to clip
CLOSING_SECONDS = 25.0  # kept for the operators, the scores and the report
PAIRS_PER_MINUTE, PAIRS_PER_ITERATION, PAIR_LIMITS = 500, 4, (400, 40_000)
SECONDS_PER_PAIR, FEWEST_SECONDS = 0.04, 90.0  # of video that is read
OUTLINES_PER_PAIR, OUTLINE_LIMITS = 0.03, (24, 1000)


@dataclass(frozen=True)
class Plan:
    stages: Sequence[str] = STAGES
    minutes: float = 10.0
    iterations: int | None = None  # of Stage I; the other stages get theirs in proportion
    recipe: Recipe = "warp"
    init: str | os.PathLike[str] | None = None
    motions: int | None = None
    seed: int = 0
    keep: Sequence[str] = ()  # those of FINDERS that stay as they are in `init`
    rigid: bool = False  # for a new encoder: see `ModelConfig`
    depths: str | os.PathLike[str] | None = None  # a folder of the stills' depth maps, for a rigid encoder

    def __post_init__(self) -> None:
        if not self.stages or not set(self.stages) <= {*FINDERS, *STAGES}:
            raise TrainingError(f"stages must be some of {', '.join(FINDERS + STAGES)}, not {self.stages!r}.")
        if not set(self.keep) <= set(FINDERS) - set(self.stages) or (self.keep and self.init is None):
            raise TrainingError(f"keep may name the locator and the outline of an --init model, not {self.keep!r}.")
        if self.recipe not in RECIPES:
            raise TrainingError(f"recipe must be one of {', '.join(RECIPES)}, not {self.recipe!r}.")
        if self.rigid and self.recipe != "warp":
            raise TrainingError("Only the warp recipe can learn rigid turns. Leave out --rigid or --recipe.")
        if self.depths and not (self.rigid and "encoder" in self.stages):
            raise TrainingError("Depth maps teach an encoder rigid turns. Add --rigid, or leave out --depths.")
        for name in ("minutes", "iterations", "motions"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise TrainingError(f"{name} must be above 0, not {value!r}.")
        if {"encoder", "locator"}.isdisjoint(self.stages) and self.init is None:
            raise TrainingError("This stage builds on the one before it. Give that stage's file as --init.")

    def settings(self, footage: str) -> dict:
        """What a resumed run must share with its checkpoint. It may be given more or less time."""
        settings = vars(self) | {"stages": list(self.stages), "keep": list(self.keep)}
        settings |= {
            "init": self.init and str(self.init),
            "depths": self.depths and str(self.depths),
            "footage": footage,
        }
        return {name: value for name, value in settings.items() if name != "minutes"}

    @property
    def pair_limit(self) -> int:
        """As many pairs as are worth their optical flow in a run of this length."""
        wanted = PAIRS_PER_ITERATION * self.iterations if self.iterations else PAIRS_PER_MINUTE * self.minutes
        return int(min(max(wanted, PAIR_LIMITS[0]), PAIR_LIMITS[1]))

    def pairs_for(self, stages: Sequence[str], varied: bool) -> int:
        """Fewer, by the share of the time that FINDERS take."""
        if self.iterations or "encoder" not in stages:
            return self.pair_limit
        own, whole = (sum(_share(name, varied) for name in names) for names in (STAGES, {*STAGES, *stages}))
        return max(round(self.pair_limit * own / whole), PAIR_LIMITS[0])

    @property
    def video_limit(self) -> float:
        """As many seconds of video as are worth decoding."""
        return max(SECONDS_PER_PAIR * self.pair_limit, FEWEST_SECONDS)

    @property
    def outline_limit(self) -> int:
        """As many outlines as are worth a teacher's time."""
        return int(min(max(OUTLINES_PER_PAIR * self.pair_limit, OUTLINE_LIMITS[0]), OUTLINE_LIMITS[1]))

    @property
    def learns(self) -> set[str]:
        """The stages that run, if the footage allows."""
        return {*self.stages, *(FINDERS if "encoder" in self.stages else ())} - set(self.keep)

    def length(
        self, stages_left: list[str], fraction_done: float, seconds_spent: float, varied: bool = False
    ) -> tuple[float, int | None]:
        """The seconds from now, or else the iterations in all, of the first stage left, of which a fraction is done."""
        first, *others = (_share(name, varied) for name in stages_left)
        own, later = first * (1 - fraction_done), sum(others)
        left = max(60 * self.minutes - CLOSING_SECONDS - seconds_spent, 60 * self.minutes * (own + later) / 5)
        iterations = self.iterations and math.ceil(self.iterations * SHARES[stages_left[0]] / SHARES["encoder"])
        return left * own / max(own + later, 1e-9), iterations


def _share(stage: str, varied: bool) -> float:
    return SHARES.get(stage, 0) * (VARIED if varied and stage in FINDERS else 1)


def check_destination(out: Path, overwrite: bool) -> None:
    if out.is_dir():
        raise TrainingError(f"{out} is a folder. Give --out a file name, such as {out / 'model.safetensors'}.")
    for path in (
        [out] if checkpoint_path(out).exists() else [out, report_path(out)]
    ):  # A killed run may leave its report.
        if path.exists() and not overwrite:
            raise TrainingError(f"{path} exists. Choose another --out, or pass --overwrite to replace it.")


@contextlib.contextmanager
def claim(out: Path, overwrite: bool) -> Iterator[None]:
    """Keep other runs from the same destination. The system lifts the lock of a run that is killed."""
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out.with_name(f".{out.name}.lock"), blocking=False).acquire()
    except Timeout:
        raise TrainingError(f"Another run is writing {out}. Wait for it, or choose another --out.") from None
    with lock as held:
        check_destination(out, overwrite)
        yield
        with contextlib.suppress(OSError):  # Windows deletes it on release
            os.unlink(held.lock_file)


def report_path(out: Path, kind: str = "report.html") -> Path:
    return out.with_name(f"{out.name.removesuffix('.safetensors')}.{kind}")


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")
