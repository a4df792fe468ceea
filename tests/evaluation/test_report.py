import re

import numpy as np

from latent_augment.evaluation.preview import PORTRAIT, STEPS
from latent_augment.evaluation.report import write_report
from latent_augment.files.pictures import read_picture, to_rgb
from latent_augment.model.loading import read_model
from latent_augment.stages.layers import frozen


def test_the_report_is_self_contained_frank_and_keeps_names_as_text(tmp_path):
    model = frozen(read_model("faces"))
    model.card["scores"] = {"pairs": 9, "copy": 0.1, "random_warp": 0.09, "model": 0.2, "beats_baselines": False}
    write_report(
        tmp_path / "cows.report.html",
        model,
        losses={"encoder": {"pixels": [(1, 0.5), (2, 0.3)]}},
        samples=[(to_rgb(read_picture(PORTRAIT)), np.array([175.0, 70, 275, 170]))],
        skipped=[("<b>cow</b>.mp4", "broken")],
    )
    page = (tmp_path / "cows.report.html").read_text(encoding="utf-8")
    assert "does not beat" in page and "&lt;b&gt;cow" in page and "<b>" not in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * (len(STEPS) * len(model.motions) + 2)
