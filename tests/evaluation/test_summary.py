from types import SimpleNamespace

import pytest

from latent_augment.evaluation.summary import verdict


@pytest.mark.parametrize(
    ("gains", "beats", "ending"),
    [
        ({"copy": [0.2, 0.05], "random_warp": [0.1, 0.05]}, True, "the model beats both"),
        ({"copy": [0.2, 0.05], "random_warp": [0.04, 0.05]}, True, "Too little evidence"),
        ({}, True, "Too little evidence"),
        ({"copy": [0.2, 0.05], "random_warp": [-0.1, 0.05]}, False, "does not beat"),
    ],
)
def test_only_a_lead_beyond_its_interval_counts(gains, beats, ending):
    footage = {"object": "its motion", "pairs": 23, "rejected": {"too fast": 900}}
    card = {"scores": {"pairs": 40, "gains": gains, "beats_baselines": beats}, "finding": {"found": 0.5}}
    first, _, found, *_, last = verdict(SimpleNamespace(motions=("a",), card=card | {"footage": footage}))
    assert "23 kept" in first and "900: too fast" in first and "50%" in found and "--labels" in found
    assert ending in last
