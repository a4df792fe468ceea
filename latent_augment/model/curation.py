"""Naming, dropping and choosing a model's motions, and writing its card."""

import dataclasses
import itertools
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import torch

from latent_augment.errors import LatentAugmentError, MotionError
from latent_augment.model.base import Model
from latent_augment.model.file import save_model
from latent_augment.model.loading import read_model
from latent_augment.stages.operator import OperatorBank


def curate(
    weights: str,
    out: Path | None,
    card: dict,
    names: Mapping[str, str],
    drop: Sequence[str],
    default: Sequence[str],
    halves: Mapping[str, str],
    config: dict,
) -> tuple[Model, Path | None]:
    """Edit the file, or write the result to `out`. Returns the model, and where the original is kept, if copied.

    `card` and `config` hold the entries to replace.
    """
    model, backup = read_model(weights), None
    if not (names or drop or default or halves or card or config or out):
        return model, None
    if out is None and not Path(weights).is_file():
        raise LatentAugmentError(f"{weights} is not a file of yours. Give --out for the edited copy.")
    if out is not None and out.exists():
        raise LatentAugmentError(f"{out} exists. Choose another --out, or leave it out to edit {weights} itself.")
    if names or drop or default:
        _edit_motions(model, names, drop, default)
    if halves:
        _add_halves(model, halves)
    if config:
        model.check_moves()
        model.config = dataclasses.replace(model.config, **config)
    model.card.update(card)
    if drop and out is None:  # A dropped motion cannot be had again without training.
        backup = next(path for n in itertools.count(1) if not (path := Path(f"{weights}.{n}.bak")).exists())
        shutil.copy(weights, backup)
    save_model(model, out or Path(weights).resolve())
    return model, backup


def _edit_motions(model: Model, names: Mapping[str, str], drop: Sequence[str], default: Sequence[str]) -> None:
    """Named motions come first, in the order given. `default` takes new names or old ones."""
    model.motion_numbers([*names, *drop])
    if both := set(names) & set(drop):
        raise MotionError(f"{min(both)} is both named and dropped. Choose one.")
    kept = {old: names.get(old, old) for old in (*names, *model.motions) if old not in drop}
    _check_names(kept.values())
    chosen = [name if name in kept.values() else kept.get(name, name) for name in default]
    chosen = chosen or [kept[old] for old in model.default_motions if old in kept]
    if not chosen:
        raise MotionError("A model needs at least one default motion.")
    numbers, bank = model.motion_numbers(kept), model.operators
    model.operators = OperatorBank(bank.logarithms[numbers], bank.residuals[numbers])
    model.motions, model.default_motions = tuple(kept.values()), tuple(chosen)
    model.motion_numbers(chosen)


def _add_halves(model: Model, halves: Mapping[str, str]) -> None:
    """For each motion A that `halves` names, a new one that is A^(1/2)."""
    bank, numbers, names = model.operators, model.motion_numbers(halves), (*model.motions, *halves.values())
    _check_names(names)
    model.operators = OperatorBank(
        *(torch.cat([part, part[numbers] / 2]) for part in (bank.logarithms, bank.residuals))
    )
    model.motions = names


def _check_names(names: Collection[str]) -> None:
    if len(set(names)) < len(names):
        raise MotionError("A model needs a different name for each motion.")
    for name in names:
        if name == "all" or not re.fullmatch(r"\w[\w.+-]*", name):
            raise MotionError(f'{name!r} cannot name a motion. Use letters, digits and hyphens, but not "all".')
