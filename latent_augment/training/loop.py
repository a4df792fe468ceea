"""The one loop that trains every stage."""

import collections
import contextlib
import signal
import threading
import time
import zlib
from collections.abc import Iterator

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor
from tqdm import tqdm

from latent_augment.errors import TrainingError
from latent_augment.training.optimizer import OrthogonalAdam
from latent_augment.training.plan import Length
from latent_augment.training.progress import Progress
from latent_augment.training.stage import Stage

CHECKPOINT_SECONDS = 20.0
WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of a stage
CURVE_POINTS = 100
BAR = "{desc:<9} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


def seed_for(*keys: int | str) -> np.random.Generator:
    """Seed torch from the keys and return a NumPy generator of the same origin, so that a resumed run repeats."""
    rng = np.random.default_rng([zlib.crc32(str(key).encode()) for key in keys])
    torch.manual_seed(rng.integers(2**62))
    return rng


def learning_rate_share(fraction: float) -> float:
    return min(0.1 + fraction / WARM_UP, 1.0, (1 - fraction) / COOL_DOWN)


def train_stage(fabric: Fabric, name: str, stage: Stage, length: Length, progress: Progress, show: bool) -> None:
    _lay_out(stage.to(fabric.device).train(), torch.channels_last)
    optimizer = OrthogonalAdam([p for p in stage.parameters() if p.requires_grad], stage.learning_rate)
    _restore(stage, optimizer, progress.stage_tensors)
    wrapped, wrapped_optimizer = fabric.setup(stage, optimizer)

    curves = progress.losses.setdefault(name, {})
    recent: dict[str, list[float]] = collections.defaultdict(list)
    start = saved = time.monotonic()
    first, batching = progress.fraction, 0.0
    first_iteration = progress.iteration
    batches = stage.batches(
        first_iteration, lambda key: seed_for(progress.settings["seed"], name, key, fabric.global_rank)
    )
    with (
        _deferred_interrupt() as interrupted,
        tqdm(desc=name, total=1, initial=first, bar_format=BAR, disable=not show) as bar,
    ):
        while progress.fraction < 1:
            began = time.monotonic()
            batch = next(batches)
            batching += time.monotonic() - began
            losses = wrapped(lambda batch=batch: batch)
            total = torch.stack([stage.weights[key] * loss for key, loss in losses.items()]).sum()
            if _greatest(fabric, not total.isfinite())[0]:  # before the backward pass, which NaN can crash
                raise TrainingError(
                    f"The {name} diverged at iteration {progress.iteration}: its loss is not finite. "
                    "Start again with --overwrite and --precision 32-true, or another --seed."
                )
            fabric.backward(total)
            optimizer.param_groups[0]["lr"] = stage.learning_rate * learning_rate_share(progress.fraction)
            wrapped_optimizer.step()
            optimizer.zero_grad()

            now = time.monotonic()
            progress.iteration += 1
            by_clock = first + (1 - first) * (now - start) / max(length.seconds, 1e-3)
            fraction = progress.iteration / length.iterations if length.iterations else by_clock
            fraction, stop = _greatest(fabric, fraction, interrupted.is_set())
            before, progress.fraction = progress.fraction, min(fraction, 1.0)
            for key, loss in losses.items():
                recent[key].append(loss.item())
            if int(CURVE_POINTS * progress.fraction) > int(CURVE_POINTS * before):
                for key, values in recent.items():
                    curves.setdefault(key, []).append((progress.iteration, float(np.mean(values))))
                recent.clear()
                key = next(iter(losses))
                rate = (progress.iteration - first_iteration) * fabric.world_size * stage.batch_size / (now - start)
                bar.set_postfix_str(f"{key} {curves[key][-1][1]:.3f}, {rate:.0f} {stage.unit}/s", refresh=False)
            bar.update(progress.fraction - bar.n)

            if stop or now - saved > CHECKPOINT_SECONDS:
                progress.stage_tensors, saved = _snapshot(stage, optimizer), now
                if fabric.is_global_zero:
                    progress.save()
            if stop:
                fabric.barrier()
                raise KeyboardInterrupt

    _lay_out(stage.eval(), torch.contiguous_format)  # as if read from a file, so that the next stage repeats exactly
    for statistic in stage.buffers():  # each rank saw its own data
        if statistic.is_floating_point():
            statistic.copy_(fabric.all_reduce(statistic))  # type: ignore[arg-type]
    done = max(progress.iteration - first_iteration, 1)
    progress.model.card.setdefault("training", {})[name] = {
        "iterations": progress.iteration,
        f"{stage.unit}_per_second": round(done * fabric.world_size * stage.batch_size / (time.monotonic() - start)),
        "batching_share": round(batching / (time.monotonic() - start), 3),
    }


def _lay_out(stage: Stage, layout: torch.memory_format) -> None:
    for weight in stage.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.clone(memory_format=layout)


def _greatest(fabric: Fabric, *values: float) -> list[float]:
    """Each value's maximum over the ranks, so that they all take the same turn."""
    if fabric.world_size == 1:
        return list(values)
    return fabric.all_reduce(torch.tensor(values, dtype=torch.float64), reduce_op="max").tolist()  # type: ignore[union-attr]


def _snapshot(stage: Stage, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = {
        f"{name}:{moment}": value
        for name, weight in stage.named_parameters()
        for moment, value in optimizer.state.get(weight, {}).items()
    }
    return stage.state_dict() | moments


def _restore(stage: Stage, optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    if not tensors:
        return
    stage.load_state_dict({name: value for name, value in tensors.items() if ":" not in name})
    for key, value in tensors.items():
        name, _, moment = key.partition(":")
        if moment:
            weight = stage.get_parameter(name)
            optimizer.state[weight][moment] = torch.empty_like(weight).copy_(value)


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C and a polite kill into a flag, so that the loop can save first."""
    interrupted = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda *_: interrupted.set()) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
