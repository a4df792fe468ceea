import numpy as np
import pytest
import synthetic
import torch

from latent_augment.data.depths import depth_tile, match_depths
from latent_augment.data.tiles import placement
from latent_augment.errors import FootageError, TrainingError
from latent_augment.footage.load import load_footage
from latent_augment.geometry.views import point_samples, to_views
from latent_augment.model.loading import read_model


def ramp(cells=96):
    """Its left is nearer than its right by 0.4 widths of the picture, and its top quarter is unknown."""
    distances = np.tile(3 + 0.4 * (np.arange(cells) + 0.5) / cells, (cells, 1))
    distances[: cells // 4] = np.nan
    return distances


@pytest.fixture
def stills(balls, tmp_path):
    for n, folder in enumerate("ab"):
        synthetic.write_frames(
            tmp_path / "stills" / folder, [synthetic.clip(20 + 2 * k + n, 1)[0][0] for k in range(4)]
        )
        (tmp_path / "depths" / folder).mkdir(parents=True)
    return load_footage(balls, stills=tmp_path / "stills", cache=balls.parent / "cache", progress=False).stills


@pytest.mark.parametrize("cells", [32, 96, 200])
def test_a_map_of_any_resolution_gives_nearness_in_tile_sides(stills, tmp_path, cells):
    np.save(file := tmp_path / "depth.npy", ramp(cells))
    tile = depth_tile(file, stills[0].grey(0), placement(np.r_[0.0, 0, 96, 96], 2), 48)
    assert np.diff(tile[24, 14:34]) == pytest.approx(-0.4 / 48, rel=0.1)
    assert np.isnan(tile[:17]).all() and np.isnan(tile[:, :11]).all()


def test_a_map_belongs_to_the_still_whose_path_ends_like_its_own(stills, tmp_path):
    with pytest.raises(FootageError, match="no depth map"):
        match_depths(tmp_path / "depths", stills)
    np.save(file := tmp_path / "depths/b/frame1.npy", ramp())
    assert match_depths(tmp_path / "depths", stills) == {"stills/b/frame1.png": file}
    np.save(tmp_path / "depths/frame0.npy", ramp())
    with pytest.raises(FootageError, match=r"a/frame0\.png or of stills/b/frame0\.png"):
        match_depths(tmp_path / "depths", stills)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(1000 * ramp(), "widths of the picture"), (ramp()[:40], "shape"), (ramp()[None], "shape"), ({}, "unreadable")],
)
def test_an_unusable_map_is_named(stills, tmp_path, content, cause):
    np.save(file := tmp_path / "depth.npy", content)
    with pytest.raises(FootageError, match=f"depth.npy.*{cause}"):
        depth_tile(file, stills[0].grey(0), placement(stills[0].boxes[0], 1.25), 48)


def test_depths_need_rigid_turns(quick, tmp_path):
    with pytest.raises(TrainingError, match="--rigid"):
        quick(depths=tmp_path)


def test_a_rigid_model_learns_the_given_depth_and_keeps_it_through_stage_three(quick, stills, tmp_path):
    for still in stills:  # The top is nearer than the bottom, which no ball's flow would teach.
        np.save((tmp_path / "depths" / still.name.removeprefix("stills/")).with_suffix(".npy"), ramp().T)
    model = read_model(quick(iterations=80, rigid=True, stills=tmp_path / "stills", depths=tmp_path / "depths"))
    image = torch.from_numpy(synthetic.clip(99, 1)[0][0]).permute(2, 0, 1)[None]
    views = to_views(point_samples(image, torch.zeros(1).long(), model.windows(image)[0], 64))
    depth = model.generator.depth(model.generator.response(model.encoder(views)[1]))[0, 0, :, 12:20].mean(1)
    assert (depth[8] - depth[24]).item() == pytest.approx(0.4 / 2, abs=0.06)
    assert model.card["settings"]["depths"] == "depths"
