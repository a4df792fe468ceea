import cv2
import numpy as np
import pytest
import synthetic

from latent_augment.config import ModelConfig
from latent_augment.data.pairs import FLOW_SIZE, build_pairs, choose_runs
from latent_augment.data.records import Records
from latent_augment.data.symmetry import shows_both_directions
from latent_augment.data.tiles import cut, placement
from latent_augment.footage.load import load_footage

CONFIG = ModelConfig().with_heads(["motion"])


def pairs_of(folder, frames):
    synthetic.write_frames(folder / "ball", frames)
    tracks = load_footage(folder / "ball", cache=folder / "cache", progress=False).tracks
    return build_pairs(folder / "pairs.bin", choose_runs(tracks, 999), CONFIG, False)


@pytest.mark.parametrize("step", [2, 6])
def test_chained_flow_is_the_balls_true_turn_and_reaches_as_far_at_any_frame_rate(tmp_path, step):
    frames, middle = synthetic.clip(0, 60 // step, step=step)[0], FLOW_SIZE // 2
    tiles = np.array(
        [cut(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), placement(np.r_[0.0, 0, 96, 96], 1.25), 96) for f in frames]
    )
    turns = []
    for record in pairs_of(tmp_path, frames).read():
        first, second = (np.abs(tiles - tile.astype(int)).sum((1, 2)).argmin() for tile in record["tiles"])
        turns.append(step * (second - first))
        across = np.sin(np.radians(turns[-1])) * 0.47 / CONFIG.context
        assert record["flows"][..., middle, middle] == pytest.approx(np.array([[-across, 0], [across, 0]]), abs=0.012)
        assert record["trust"][:, middle, middle].min() > 60 > 10 > record["trust"][:, 0, 0].max()
    assert min(turns) <= 6 and 18 <= max(turns) <= 40


def test_mirror_images_are_examples_only_if_the_footage_has_both_directions(tmp_path):
    frames = synthetic.clip(0, 40, motion="deform", step=12)[0]
    assert not shows_both_directions(pairs_of(tmp_path / "one", frames))
    assert shows_both_directions(pairs_of(tmp_path / "both", frames + [frame[:, ::-1] for frame in frames]))


def test_records_keep_their_order_are_built_once_and_balance_their_groups(tmp_path):
    def make(job):
        return [("large" if job else "small", (job,))] * 4

    records = Records.build(tmp_path / "r.bin", [("n", "i4")], range(17), make, False)
    again = Records.build(tmp_path / "r.bin", [("n", "i4")], range(17), None, False)
    assert records[::4].read()["n"].tolist() == again[::4].read()["n"].tolist() == list(range(17))
    assert (records.sampler()(4000, np.random.default_rng(0))["n"] == 0).mean() == pytest.approx(2 / 10, abs=0.02)
