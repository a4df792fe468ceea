"""What a trial found, as numbers and in words."""

from dataclasses import dataclass, field
from typing import Any

from latent_augment.trial.statistics import Cut

FEW_ITERATIONS = 300  # of a probe that starts from nothing


@dataclass
class Report:
    """Cuts are in % of the baseline's error: the mean, and the ends of its 95% interval."""

    task: str
    measure: str  # of the error
    pictures: int  # that are labelled
    examples: int  # that the trial used: pictures, or individuals with keypoints
    test_examples: int | None  # None for cross-validation
    skipped: list[tuple[str, str]]
    changed: float = 0.0  # the share of the examples that the model changes
    pretrained: bool = False
    iterations: int = 0  # of each probe
    rounds: int = 0  # of paired runs, which did not choose the settings
    baseline: str | None = None  # the strength of the classical augmentations
    baseline_error: float | None = None
    tried: dict[str, float] = field(default_factory=dict)  # each setting's cut, in the runs that chose among them
    settings: dict[str, Any] | None = None  # the best of those
    cut: Cut | None = None
    default_cut: Cut | None = None
    helps: bool = False  # whether the whole interval of `cut` is above 0
    code: str | None = None  # to paste, if it helps

    def __str__(self) -> str:
        return "\n".join([*self._verdict(), *self._cautions(), "", *self._method()])

    def _verdict(self) -> list[str]:
        if self.cut is None:
            return ["No gain was found: the model changes none of the pictures."]
        if self.helps:
            lines = [f"It helps: the error is cut by {_in_words(self.cut)}. Use", "", f"    {self.code}", ""]
        else:
            lines = [f"No gain was found: the best setting cuts the error by {_in_words(self.cut)}."]
            lines += ["It does harm here. Leave it out."] * (self.cut.high < 0)
            lines += ["A gain may be hidden by noise: raise --minutes, or add pictures."] * (self.cut.high > 10)
        if self.default_cut and self.settings:
            lines.append(
                f"With the default steps and motions, and no scenery, the cut is {_in_words(self.default_cut)}."
            )
        return lines

    def _cautions(self) -> list[str]:
        lines = []
        if self.changed < 0.9:
            lines.append(f"The model changes {self.changed:.0%} of the pictures. For tight crops, pass --region full.")
        if 0 < self.iterations < FEW_ITERATIONS and not self.pretrained:
            lines.append("The probes had too little time to learn, which hides gains. Raise --minutes.")
        if self.examples + len(self.skipped) < self.pictures:
            lines.append(
                f"Only {self.examples} of {self.pictures} pictures were used. With all, expect a smaller gain."
            )
        return lines + [f"Skipped {name}: {reason}" for name, reason in self.skipped]

    def _method(self) -> list[str]:
        tested = "cross-validated" if self.test_examples is None else f"tested on {self.test_examples} others"
        lines = [f"Task: {self.task}, from {self.examples} examples, {tested}."]
        if self.baseline is None:
            return lines
        return [
            *lines,
            f"Probe: {'ResNet-18' if self.pretrained else 'a small net'}, {self.iterations} iterations, "
            f"{self.rounds} paired rounds that did not choose the setting.",
            f"Baseline: {self.baseline} affine, elastic and photometric. Error {self.baseline_error}, {self.measure}.",
            *["Cuts while choosing, which are rough:"] * bool(self.tried),
            *(f"  {cut:4.0f}%  {settings}" for settings, cut in self.tried.items()),
        ]


def _in_words(cut: Cut) -> str:
    return f"{cut.mean:.0f}% (95% interval: {cut.low:.0f}% to {cut.high:.0f}%)"
