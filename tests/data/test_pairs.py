import numpy as np
import pytest
import synthetic

from latent_augment.config import ModelConfig
from latent_augment.data.pairs import FLOW_SIZE, build_pairs
from latent_augment.data.records import Records
from latent_augment.footage.load import load_footage


def test_the_flow_is_the_balls_true_turn_in_both_directions(tmp_path):
    synthetic.write_frames(tmp_path / "ball", synthetic.clip(0, 6, step=6)[0])
    (track,) = load_footage(tmp_path / "ball", cache=tmp_path / "cache", progress=False).tracks
    config, middle = ModelConfig().with_locator(False), FLOW_SIZE // 2
    records = build_pairs(tmp_path / "pairs.bin", [(track, np.array([[0, 1], [1, 3]]))], config, False).read()
    for record, degrees in zip(records, (6, 12), strict=True):
        across = np.sin(np.radians(degrees)) * 0.47 / config.context
        assert record["flows"][..., middle, middle] == pytest.approx(np.array([[-across, 0], [across, 0]]), abs=0.006)
        assert record["trust"][:, middle, middle].min() > 100 > 10 > record["trust"][:, 0, 0].max()


def test_records_keep_their_order_are_built_once_and_balance_their_groups(tmp_path):
    def make(job):
        return [("large" if job else "small", (job,))] * 4

    records = Records.build(tmp_path / "r.bin", [("n", "i4")], range(17), make, False)
    again = Records.build(tmp_path / "r.bin", [("n", "i4")], range(17), None, False)
    assert records[::4].read()["n"].tolist() == again[::4].read()["n"].tolist() == list(range(17))
    assert (records.sampler()(4000, np.random.default_rng(0))["n"] == 0).mean() == pytest.approx(2 / 10, abs=0.02)
