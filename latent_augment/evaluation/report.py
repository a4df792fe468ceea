"""The training report: one HTML file that needs no other. Needs the `train` extra."""

import base64
import io
from collections.abc import Callable
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure

from latent_augment.evaluation.preview import STEPS, Sample, motion_strip
from latent_augment.evaluation.summary import CONTENDERS, SCORE_MEANING, describe_model, is_convincing, verdict
from latent_augment.files.atomic import atomic_write
from latent_augment.model.base import Model

Curves = dict[str, list[tuple[int, float]]]


def write_report(path: Path, model: Model, *, losses: dict[str, Curves], samples: list[tuple], skipped: list) -> None:
    """`losses` is by stage and name, as (iteration, value); `samples` are RGB frames with an xyxy box each."""
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
    scores = model.card.get("scores")
    strips = {
        motion: [
            [_data_url("jpeg", tile.save) for tile in motion_strip(model, Sample(*s), motion, STEPS)] for s in samples
        ]
        for motion in model.motions
    }
    curves = {stage: _loss_plot(stage, curves) for stage, curves in losses.items() if curves}
    pictures = {"steps": STEPS, "strips": strips, "curves": curves, "spectra": model.motions and _spectrum_plot(model)}
    words = {
        "verdict": verdict(model),
        "good": is_convincing(scores),
        "contenders": CONTENDERS,
        "score_meaning": SCORE_MEANING,
    }
    title = path.name.removesuffix(".html").removesuffix(".report")
    html = page.render(pictures | words, title=title, scores=scores, skipped=skipped, summary=describe_model(model))
    with atomic_write(path) as file:
        file.write(html.encode(errors="replace"))


def _data_url(kind: str, save: Callable[..., None]) -> str:
    save(content := io.BytesIO(), format=kind)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _loss_plot(stage: str, curves: Curves) -> str:
    figure = Figure((4.8, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*np.reshape(points, (-1, 2)).T, label=name, marker=".", markersize=2)
    axes.set(title=stage, xlabel="iteration", ylabel="loss")
    axes.set_yscale("symlog", linthresh=1e-3)
    axes.legend(fontsize="small")
    return _data_url("png", figure.savefig)


def _spectrum_plot(model: Model) -> str:
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 361))
    axes.plot(circle.real, circle.imag, color="0.7", linewidth=1)
    for n, (name, values) in enumerate(zip(model.motions, model.operators.spectrum.numpy(), strict=True)):
        axes.scatter(values.real, values.imag, s=16, marker="ox+"[n // 10 % 3], label=name.replace("$", r"\$"))
    axes.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    figure.legend(loc="outside right upper", fontsize="small")
    return _data_url("png", figure.savefig)
