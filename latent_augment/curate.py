"""Naming, dropping and choosing a model's motions, and writing its card."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from latent_augment.checkpoint import read_model, save_model
from latent_augment.errors import LatentAugmentError
from latent_augment.evaluation.preview import check_motions
from latent_augment.model import Model


def curate(
    weights: str,
    out: Path | None = None,
    *,
    names: Mapping[str, str],
    drop: Sequence[str] = (),
    default: Sequence[str] = (),
    card: Mapping[str, str],
) -> tuple[Model, Path | None]:
    """Edit the file, or write the result to `out`. Returns the model, and where the original is kept, if copied.

    Named motions come first, in the order given. `default` takes new names or old ones.
    """
    model = read_model(weights)
    if not (names or drop or default or card or out):
        return model, None
    if out is None and not Path(weights).is_file():
        raise LatentAugmentError(f"{weights} is not a file of yours. Give --out for the edited copy.")
    if out is not None and out.exists():
        raise LatentAugmentError(f"{out} exists. Choose another --out, or leave it out to edit {weights} itself.")
    if names or drop or default:
        _edit_motions(model, names, drop, default)
    model.card.update(card)
    backup = _back_up(Path(weights)) if drop and out is None else None
    save_model(model, out or Path(weights).resolve())
    return model, backup


def _edit_motions(model: Model, names: Mapping[str, str], drop: Sequence[str], default: Sequence[str]) -> None:
    check_motions(model, [*names, *drop])
    if both := set(names) & set(drop):
        raise LatentAugmentError(f"{min(both)} is both named and dropped. Choose one.")
    for name in names.values():
        if name == "all" or not re.fullmatch(r"\w[\w.+-]*", name):
            raise LatentAugmentError(f'{name!r} cannot name a motion. Use letters, digits and hyphens, but not "all".')
    kept = {old: names.get(old, old) for old in (*names, *model.motions) if old not in drop}
    chosen = [name if name in kept.values() else kept.get(name, name) for name in default]
    chosen = chosen or [kept[old] for old in model.default_motions if old in kept]
    try:
        model.keep_motions(kept, chosen)
    except ValueError as error:
        raise LatentAugmentError(str(error)) from None


def _back_up(path: Path) -> Path:
    """A dropped motion cannot be had again without training, so the file as it was is kept."""
    number = 1
    while (backup := path.with_name(f"{path.name}.{number}.bak")).exists():
        number += 1
    backup.write_bytes(path.read_bytes())
    return backup
