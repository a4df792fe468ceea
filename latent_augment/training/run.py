"""A whole run: footage in, a model and its report out."""

import copy
import dataclasses
import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from lightning_fabric import Fabric
from torch import Tensor

from latent_augment.checkpoint import Weights, for_inference, read_model, save_model
from latent_augment.config import LATENTS, ModelConfig, Recipe
from latent_augment.errors import TrainingError
from latent_augment.evaluation.report import write_report
from latent_augment.footage import Footage, load_footage
from latent_augment.model import Model
from latent_augment.recipes import PaperModel, WarpModel, build_model
from latent_augment.training.encoder import EncoderStage
from latent_augment.training.evaluate import score_tracks
from latent_augment.training.examples import Examples, held_out_groups, prepare_examples, records_folder, shard
from latent_augment.training.generator import GeneratorStage
from latent_augment.training.inputs import PathLike, as_paths, cache_folder, locator_of
from latent_augment.training.locator import LocatorStage
from latent_augment.training.loop import seed_for, train_stage
from latent_augment.training.operator import encode_pairs, fit_bank
from latent_augment.training.paper import PaperEncoderStage, PaperGeneratorStage, fit_single_operator
from latent_augment.training.plan import STAGES, Plan, check_destination, checkpoint_path, report_path
from latent_augment.training.progress import Progress
from latent_augment.training.stage import Stage

REPORT_SAMPLES = 3

logger = logging.getLogger(__name__)


def train(
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    stages: Sequence[str] = STAGES,
    minutes: float = 10.0,
    iterations: int | None = None,
    recipe: Recipe = "warp",
    init: Weights | None = None,
    locator: Weights | None = None,
    boxes: PathLike | None = None,
    stills: PathLike | Sequence[PathLike] = (),
    backgrounds: PathLike | Sequence[PathLike] = (),
    motions: int | None = None,
    seed: int = 0,
    devices: int = 1,
    nodes: int = 1,
    accelerator: str = "auto",
    precision: str | None = None,
    cache: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Path:
    """Learn a class of objects from `data` and write its model to `out`, with an HTML report beside it.

    The arguments are the options of `latent-augment train`. An interrupted call resumes when it is made again.
    """
    started, out, cache = time.monotonic(), Path(out), cache_folder(cache)
    plan = Plan(tuple(stages), minutes, iterations, recipe, None if init is None else str(init), motions, seed)
    check_destination(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    initial = None if init is None else read_model(init)
    if initial and "generator" in stages and "operator" not in stages and not initial.motions:
        raise TrainingError(f"{init} has no operators yet. Run fit-operator on it first.")
    if locator is None and boxes is None and "encoder" not in stages:
        locator = init  # a later stage must frame the object as Stage I did

    fabric = _launch(accelerator, devices, nodes, precision)
    show = progress and fabric.is_global_zero
    with torch.random.fork_rng(devices=[fabric.device] if fabric.device.type == "cuda" else []), torch.enable_grad():
        with fabric.rank_zero_first(local=True):
            footage = load_footage(
                as_paths(data),
                cache=cache,
                stills=as_paths(stills),
                boxes=None if boxes is None else Path(boxes),
                backgrounds=as_paths(backgrounds),
                locate=None if locator is None else locator_of(locator),
                progress=show,
            )
            if fabric.is_global_zero:
                for name, reason in footage.skipped:
                    logger.warning("Skipped %s: %s", name, reason)
            run = _start(plan, initial, footage, checkpoint_path(out), started, overwrite)
            folder = records_folder(cache, footage, run.model.config)
            held_out = held_out_groups(footage)
            examples = prepare_examples(footage, held_out, run.model.config, folder, plan.pair_limit, show)
        _train(fabric, plan, run, shard(examples, fabric.global_rank, fabric.world_size), show)
        if fabric.is_global_zero:
            _describe(run.model, plan, as_paths(data), footage)
            _finish(run, footage, held_out, folder, out)
    fabric.barrier()
    return out


def _launch(accelerator: str, devices: int, nodes: int, precision: str | None) -> Fabric:
    if accelerator == "auto":  # Apple's GPUs lack operations that training needs
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    if precision is None:
        native = accelerator == "cuda" and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
        precision = "bf16-mixed" if native else "32-true"
    if precision not in ("32-true", "bf16-mixed", "16-mixed"):
        raise TrainingError(f"precision must be 32-true, bf16-mixed or 16-mixed, not {precision!r}.")
    try:
        fabric = Fabric(accelerator=accelerator, devices=devices, num_nodes=nodes, precision=precision)  # type: ignore[arg-type]
    except (RuntimeError, ValueError, TypeError) as error:
        raise TrainingError(f"Cannot train on {devices} {accelerator} device(s): {error}") from error
    fabric.launch()
    return fabric


def _start(
    plan: Plan, initial: Model | None, footage: Footage, checkpoint: Path, started: float, overwrite: bool
) -> Progress:
    """A new run, or the one in the checkpoint."""
    seed_for(plan.seed, "weights")
    if initial and "encoder" not in plan.stages:
        model = initial
    else:
        config = initial.config if initial else ModelConfig(plan.recipe, LATENTS[plan.recipe])
        model = build_model(dataclasses.replace(config, has_locator=not footage.fills_frame))
        if initial:
            model.load_state_dict(initial.state_dict(), strict=False)  # only one of them may have a locator
            model.card = {"terms": initial.card["terms"]} if "terms" in initial.card else {}
    settings = json.loads(json.dumps(dataclasses.asdict(plan))) | {"footage": footage.fingerprint}
    del settings["minutes"]  # a resumed run may be given more or less time
    run = Progress(checkpoint, settings, model, started)
    if checkpoint.exists():
        run.resume(overwrite)
    return run


def _train(fabric: Fabric, plan: Plan, run: Progress, examples: Examples, show: bool) -> None:
    model = run.model.to(fabric.device)
    names = ["locator"] * (model.locator is not None and "encoder" in plan.stages)
    names += [name for name in STAGES if name in plan.stages]
    while left := [name for name in names if name not in run.finished]:
        seed_for(plan.seed, left[0], fabric.global_rank)
        if left[0] == "operator":
            _fit_operators(fabric, model, examples, plan.motions)
        else:
            length = plan.length(left, run.fraction, run.seconds)
            train_stage(fabric, left[0], _stage(left[0], model, examples), length, run, show)
        run.finish(left[0])
        if fabric.is_global_zero:
            run.save()
    model.cpu()


def _stage(name: str, model: Model, examples: Examples) -> Stage:
    if name == "locator":
        return LocatorStage(model, examples)
    if isinstance(model, PaperModel):
        return (PaperEncoderStage if name == "encoder" else PaperGeneratorStage)(model, examples)
    assert isinstance(model, WarpModel)
    return (EncoderStage if name == "encoder" else GeneratorStage)(model, examples)


def _fit_operators(fabric: Fabric, model: Model, examples: Examples, motions: int | None) -> None:
    def total(values: Tensor) -> Tensor:
        return fabric.all_reduce(values.clone(), reduce_op="sum").cpu()  # type: ignore[union-attr]

    model.eval()
    if isinstance(model, PaperModel):
        model.operators = fit_single_operator(model, examples, total)
    else:
        assert isinstance(model, WarpModel)
        model.operators = fit_bank(encode_pairs(model, examples, total), motions, total)
    model.motions = model.default_motions = tuple(f"motion-{n + 1}" for n in range(len(model.operators)))


def _describe(model: Model, plan: Plan, data: Sequence[Path], footage: Footage) -> None:
    """Only the folders' names go on the card, since the file may be shared."""
    frames, names = sum(map(len, footage.tracks)), ", ".join(path.resolve().name for path in data)
    model.card["data"] = f"{names}: {frames} frames in {len(footage.tracks)} tracks, and {len(footage.stills)} stills"
    model.card["settings"] = dataclasses.asdict(plan) | {"init": plan.init and Path(plan.init).name}


def _finish(run: Progress, footage: Footage, held_out: set[str], folder: Path, out: Path) -> None:
    model, unseen = run.model, [track for track in footage.tracks if track.group in held_out]
    if model.motions:
        ready = for_inference(copy.deepcopy(model))
        model.card["scores"] = ready.card["scores"] = scores = score_tracks(ready, unseen, folder / "held-out.bin")
        if scores is None:
            logger.warning("No clip could be held out, so the model is not scored. Give two clips or more.")
        elif not scores["beats_baselines"]:
            logger.warning("On held-out clips the model is no better than copying or a random warp. See the report.")
        shown = unseen or footage.tracks
        shown = shown[:: -(-len(shown) // REPORT_SAMPLES)]
        samples = [(track.frame(len(track) // 2), track.boxes[len(track) // 2]) for track in shown]
    save_model(model, out)
    run.path.unlink(missing_ok=True)
    if model.motions:
        write_report(report_path(out), ready, losses=run.losses, samples=samples, skipped=footage.skipped)
