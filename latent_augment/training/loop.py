"""The one loop that trains every stage."""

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
from latent_augment.training.checkpoint import RunState
from latent_augment.training.optimizer import OrthogonalAdam
from latent_augment.training.stages.base import Stage

CHECKPOINT_SECONDS = 20.0
WARM_UP, COOL_DOWN = 0.02, 0.6  # shares of a stage
CURVE_POINTS = 100
UNWATCHED_ON_GPU = 32  # iterations between looks at the losses and at the other ranks, each of which waits for the GPU
BAR = "{desc:<9} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


def seed_for(*keys: int | str) -> np.random.Generator:
    """Seed torch from the keys and return a NumPy generator of the same origin, so that a resumed run repeats."""
    rng = np.random.default_rng([zlib.crc32(str(key).encode()) for key in keys])
    torch.manual_seed(rng.integers(2**62))
    return rng


def train_stage(fabric: Fabric, name: str, stage: Stage, length: tuple, run: RunState, show: bool) -> None:
    """Train for `length`, as `Plan.length` gives it, from where `run` stands."""
    _lay_out(stage.to(fabric.device).train(), torch.channels_last)
    optimizer = OrthogonalAdam([p for p in stage.parameters() if p.requires_grad], stage.learning_rate)
    _restore(stage, optimizer, run.stage_tensors)
    wrapped, wrapped_optimizer = fabric.setup(stage, optimizer)

    curves, recent, (seconds, iterations) = run.losses.setdefault(name, {}), [], length
    start = saved = time.monotonic()
    first, first_iteration, batching, rate = run.fraction, run.iteration, 0.0, 0.0
    batches = stage.batches(run.iteration, lambda key: seed_for(run.settings["seed"], name, key, fabric.global_rank))
    bar = tqdm(desc=name, total=1, initial=first, bar_format=BAR, disable=not show)
    with _deferred_interrupt() as interrupted, bar:
        while run.fraction < 1:
            began, batch = time.monotonic(), next(batches)
            batching += time.monotonic() - began
            losses = wrapped(lambda batch=batch: batch)
            total = torch.stack([stage.weights[key] * loss for key, loss in losses.items()]).sum()
            recent.append(torch.stack(list(losses.values())).detach())
            looks = total.is_cpu or (run.iteration + 1) % UNWATCHED_ON_GPU == 0 or run.iteration + 1 == iterations
            if looks:  # before the backward pass, which NaN can crash on a CPU
                by_clock = first + (1 - first) * (time.monotonic() - start) / max(seconds, 1e-3)
                own = (run.iteration + 1) / iterations if iterations else by_clock, interrupted.is_set()
                fraction, stop, diverged = _greatest(fabric, *own, not torch.stack(recent).isfinite().all())
                if diverged:
                    _give_up(name, run, fabric.is_global_zero)
            fabric.backward(total)
            share = min(0.1 + run.fraction / WARM_UP, 1.0, (1 - run.fraction) / COOL_DOWN)
            optimizer.param_groups[0]["lr"] = stage.learning_rate * share
            wrapped_optimizer.step()
            optimizer.zero_grad()

            now, run.iteration = time.monotonic(), run.iteration + 1
            if not looks:
                continue
            before, run.fraction = run.fraction, min(fraction, 1.0)
            rate = (run.iteration - first_iteration) * fabric.world_size * stage.batch_size / (now - start)
            if int(CURVE_POINTS * run.fraction) > int(CURVE_POINTS * before):
                means, recent = torch.stack(recent).mean(0).tolist(), []
                for key, mean in zip(losses, means, strict=True):
                    curves.setdefault(key, []).append((run.iteration, mean))
                bar.set_postfix_str(f"{next(iter(losses))} {means[0]:.3f}, {rate:.0f} {stage.unit}/s", refresh=False)
            bar.update(run.fraction - bar.n)

            if stop or now - saved > CHECKPOINT_SECONDS:
                run.stage_tensors, saved = _snapshot(stage, optimizer), now
                if fabric.is_global_zero:
                    run.save()
            if stop:
                fabric.barrier()
                raise KeyboardInterrupt

    _lay_out(stage.eval(), torch.contiguous_format)  # as if read from a file, so that the next stage repeats exactly
    for key, statistic in stage.named_buffers():
        if "running_" in key:  # each rank saw its own data
            statistic.copy_(fabric.all_reduce(statistic))  # type: ignore[arg-type]
    share = round(batching / (time.monotonic() - start), 3)
    figures = {"iterations": run.iteration, f"{stage.unit}_per_second": round(rate), "batching_share": share}
    run.model.card.setdefault("training", {})[name] = figures


def _give_up(name: str, run: RunState, leads: bool) -> None:
    if leads and run.path.exists():  # or the next run would resume into the same fate
        run.path.replace(f"{run.path}.diverged")
    raise TrainingError(
        f"The {name} diverged at iteration {run.iteration}: its loss is not finite. "
        "Start again with --precision 32-true, or another --seed."
    )


def _lay_out(stage: Stage, layout: torch.memory_format) -> None:
    for weight in stage.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.clone(memory_format=layout)


def _greatest(fabric: Fabric, *values: float) -> list[float]:
    """Each value's maximum over the ranks, so that they all take the same turn."""
    if fabric.world_size == 1:
        return list(values)
    shared = torch.tensor(values, dtype=torch.float64, device=fabric.device)
    torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX)  # Fabric's own would add a barrier.
    return shared.tolist()


def _snapshot(stage: Stage, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    states = {name: optimizer.state.get(weight, {}) for name, weight in stage.named_parameters()}
    return stage.state_dict() | {f"{name}:{key}": value for name in states for key, value in states[name].items()}


def _restore(stage: Stage, optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    if tensors:
        stage.load_state_dict({name: value for name, value in tensors.items() if ":" not in name})
    for name, moment in (key.split(":") for key in tensors if ":" in key):
        weight = stage.get_parameter(name)
        optimizer.state[weight][moment] = torch.empty_like(weight).copy_(tensors[f"{name}:{moment}"])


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
