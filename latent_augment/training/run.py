"""A whole run: footage in, a model and its report out."""

import copy
import dataclasses
import functools
import logging
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor

from latent_augment.config import PRECISIONS
from latent_augment.data.examples import Examples, prepare_examples, records_folder, shard, split, split_stills
from latent_augment.data.symmetry import shows_both_directions
from latent_augment.errors import TrainingError
from latent_augment.evaluation.finding import finding_scores
from latent_augment.evaluation.objects_sheet import write_objects_sheet
from latent_augment.evaluation.report import write_report
from latent_augment.evaluation.scores import score
from latent_augment.evaluation.summary import verdict
from latent_augment.footage.load import PathLike, Paths, load_footage
from latent_augment.footage.track import Footage
from latent_augment.footage.tracking.finding import METHODS
from latent_augment.model.file import save_model
from latent_augment.model.loading import Weights, read_model
from latent_augment.stages.layers import frozen
from latent_augment.training.calibration import calibrate
from latent_augment.training.checkpoint import RunState, video_limit_of
from latent_augment.training.heads import head_of, new_model
from latent_augment.training.loop import seed_for, train_stage
from latent_augment.training.plan import Plan, check_destination, checkpoint_path, claim, report_path
from latent_augment.training.stages import encoder, generator, locator, operator, outline, paper

REPORT_SAMPLES = 3
LEARNERS: dict[str, dict[str, Any]] = {  # by stage and recipe
    "locator": {"warp": locator.LocatorStage, "paper": locator.LocatorStage},
    "outline": {"warp": outline.OutlineStage},
    "encoder": {"warp": encoder.EncoderStage, "paper": paper.PaperEncoderStage},
    "operator": {"warp": operator.fit_operators, "paper": paper.fit_single_operator},
    "generator": {"warp": generator.GeneratorStage, "paper": paper.PaperGeneratorStage},
}
logger = logging.getLogger(__name__)


def train(
    data: Paths,
    out: PathLike,
    *,
    locator: Weights | None = None,
    devices: int = 1,
    nodes: int = 1,
    accelerator: str = "auto",
    precision: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> Path:
    """Learn a class of objects from `data` and write its model to `out`, with an HTML report beside it.

    The arguments are those of `latent-augment train`; `options` are the fields of `Plan`, and `load_footage`'s labels,
    boxes, stills, backgrounds and cache. An interrupted call resumes when it is made again.
    """
    started, out = time.monotonic(), Path(out)
    inputs: dict[str, Any] = {
        name: options.pop(name) for name in ("boxes", "labels", "stills", "backgrounds", "cache") if name in options
    }
    plan = Plan(**options)
    check_destination(out, overwrite)
    initial = None if plan.init is None else read_model(plan.init)
    if initial and "generator" in plan.stages and "operator" not in plan.stages and not initial.motions:
        raise TrainingError(f"{plan.init} has no operators yet. Run fit-operator on it first.")
    if locator is None and not (inputs.get("boxes") or inputs.get("labels")) and "encoder" not in plan.stages:
        # A later stage must frame the object as Stage I did. Its locator stands in for labels that are not given again.
        found_by = initial.card.get("footage", {}).get("method", "labels") if initial else None
        locator = plan.init if found_by in ("labels", "locator") else None

    recipe = initial.config.recipe if initial else plan.recipe
    fabric = _launch(accelerator, devices, nodes, precision)
    leads, gpus = fabric.is_global_zero, [fabric.device] if fabric.device.type == "cuda" else []
    show = progress and leads and sys.stderr.isatty()
    with claim(out, overwrite) if leads else nullcontext(), torch.random.fork_rng(gpus), torch.enable_grad():
        with fabric.rank_zero_first(local=True):
            locate = None if locator is None else frozen(read_model(locator)).locate_in_array
            sheet, limit = report_path(out, "objects.jpg"), plan.outline_limit * (recipe == "warp")
            boxed = functools.partial(_show_footage, sheet=sheet, shown=[]) if leads else None
            inputs["seconds"] = video_limit_of(checkpoint_path(out), plan.video_limit)
            footage = load_footage(data, locate=locate, outlines=limit, boxed=boxed, progress=show, **inputs)
            if leads:
                write_objects_sheet(sheet, footage)  # now with the teacher's outlines
            model = new_model(plan, initial, footage)
            run = RunState(checkpoint_path(out), plan.settings(footage.fingerprint), model, started, inputs["seconds"])
            if run.path.exists():
                run.resume(overwrite)
            stages = [name for name in LEARNERS if name in plan.learns and head_of(name) in run.model.config.heads]
            began, wanted = run.seconds, plan.pairs_for(stages, footage.is_varied)
            examples = prepare_examples(
                footage, run.model.config, stages, wanted, show, Path(plan.depths) if plan.depths else None
            )
            for work, seconds in (footage.seconds | {"flow and examples": run.seconds - began}).items():
                run.count(work, seconds)
        own, pairs = shard(examples, fabric.global_rank, fabric.world_size), examples.pairs
        if run.model is model and "encoder" in stages:
            model.config = dataclasses.replace(
                model.config, mirrored=footage.any_heading or shows_both_directions(pairs)
            )
        facts: dict[str, Any] = {"method": footage.method, "object": METHODS[footage.method]}
        facts |= {} if pairs is None else {"pairs": len(pairs), "rejected": dict(pairs.rejected)}
        run.model.card["footage"] = run.model.card.get("footage", {}) | facts
        _train(fabric, plan, stages, run, own, footage, show)
        if leads:
            _finish(run, plan, footage, out)
    fabric.barrier()
    return out


def _show_footage(footage: Footage, sheet: Path, shown: list[Path]) -> None:
    for name, reason in footage.skipped:
        logger.warning("%s: %s", name, reason)
    write_objects_sheet(sheet, footage)
    advice = "Look at %s now. If the boxes are not on your object, stop and give --labels for some frames."
    logger.warning("%s now shows all of the footage." if shown else advice, sheet)
    shown.append(sheet)


def _launch(accelerator: str, devices: int, nodes: int, precision: str | None) -> Fabric:
    if accelerator == "auto":  # Apple's GPUs lack operations that training needs
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    if precision is None:
        native = accelerator == "cuda" and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
        precision = "bf16-mixed" if native else "32-true"
    if precision not in PRECISIONS:
        raise TrainingError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    try:
        fabric = Fabric(accelerator=accelerator, devices=devices, num_nodes=nodes, precision=precision)  # type: ignore[arg-type]
    except (RuntimeError, ValueError, TypeError) as error:
        raise TrainingError(f"Cannot train on {devices} {accelerator} device(s): {error}") from error
    fabric.launch()
    return fabric


def _train(
    fabric: Fabric, plan: Plan, stages: list[str], run: RunState, examples: Examples, footage: Footage, show: bool
) -> None:
    def total(values: Tensor) -> Tensor:
        return fabric.all_reduce(values.clone(), reduce_op="sum").cpu()  # type: ignore[union-attr]

    model = run.model.to(fabric.device)
    while left := [name for name in stages if name not in run.finished]:
        seed_for(plan.seed, name := left[0], fabric.global_rank)
        learner, began = LEARNERS[name][model.config.recipe], run.seconds
        if name == "operator":
            model.operators, lots = learner(model.eval(), examples, plan.motions, total)
            model.motions = tuple(f"motion-{n + 1}" for n in range(len(lots)))
            model.default_motions = tuple(
                name for name, own in zip(model.motions, lots, strict=True) for _ in range(own)
            )
        else:
            length = plan.length(left, run.fraction, run.seconds, footage.is_varied)
            train_stage(fabric, name, learner(model, examples), length, run, show)
        calibrate(name, model, examples, footage)
        run.finished.append(name)
        run.count(name, run.seconds - began)
        run.iteration, run.fraction, run.stage_tensors = 0, 0.0, {}
        if fabric.is_global_zero:
            run.save()
    model.cpu()


def _finish(run: RunState, plan: Plan, footage: Footage, out: Path) -> None:
    model, unseen = run.model, split(footage)[1]
    counts = f"{sum(map(len, footage.tracks))} frames in {len(footage.tracks)} tracks, and {len(footage.stills)} stills"
    # Only the names of folders and files go on the card, since the model may be shared.
    model.card["data"] = f"{footage.name}: {counts}"
    model.card["seconds"] = run.spent
    model.card["settings"] = {
        name: Path(value).name if value and name in ("init", "depths") else value for name, value in vars(plan).items()
    }
    if model.is_whole:
        ready, held_out = frozen(copy.deepcopy(model)), unseen + split_stills(footage)[1]
        scores = score(ready, unseen, records_folder(footage, model.config) / "held-out.bin") if model.motions else None
        model.card["scores"] = ready.card["scores"] = scores
        model.card["finding"] = ready.card["finding"] = finding_scores(ready, held_out)
        logger.warning("%s", "\n".join(verdict(ready)))
        shown = unseen or footage.tracks or footage.stills
        shown = shown[:: -(-len(shown) // REPORT_SAMPLES)]
        samples = [(track.frame(len(track) // 2), track.boxes[len(track) // 2]) for track in shown]
        write_report(report_path(out), ready, losses=run.losses, samples=samples, skipped=footage.skipped)
    save_model(model, out)
    run.path.unlink(missing_ok=True)
