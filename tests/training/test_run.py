import functools

import pytest
import synthetic
import torch

from latent_augment import functional
from latent_augment.errors import FootageError, TrainingError
from latent_augment.evaluation.scores import evaluate
from latent_augment.geometry.views import point_samples
from latent_augment.model.file import read_file
from latent_augment.model.loading import read_model
from latent_augment.training import train
from latent_augment.training.plan import Plan, claim
from latent_augment.training.stages.encoder import EncoderStage

ONLY_ENCODER = {"stages": ["encoder"]}


def as_batch(frame):
    return torch.from_numpy(frame).permute(2, 0, 1)[None]


def test_a_tiny_model_beats_copying_and_random_warps_on_unseen_clips(quick, tmp_path):
    out = quick(iterations=60)
    scores = read_model(out).card["scores"]
    assert scores["model"] < 0.7 * scores["copy"]
    assert scores["beats_baselines"]
    assert out.with_name("model.report.html").exists()
    assert not list(tmp_path.glob("*.checkpoint"))

    synthetic.write_frames(tmp_path / "unseen", synthetic.clip(99, step=8)[0])
    unseen = evaluate(tmp_path / "unseen", out, cache=tmp_path / "cache", progress=False)
    assert unseen["model"] < 0.7 * unseen["copy"]


def test_the_stages_one_by_one_give_the_same_model_as_one_run(quick):
    state = torch.get_rng_state()
    first = quick("first", **ONLY_ENCODER)
    second = quick("second", stages=["operator"], init=first)
    third = quick("third", stages=["generator"], init=second)
    torch.testing.assert_close(read_file(third)[1], read_file(quick("whole"))[1], rtol=0, atol=0)
    assert not torch.equal(*(read_model(path).generator.readout for path in (second, third)))
    assert torch.equal(torch.get_rng_state(), state)


def test_an_object_in_a_scene_gets_a_locator_that_finds_it(tmp_path):
    footage = synthetic.write_footage(tmp_path / "scenes", clips=6, frames=8, scene=True, step=12)
    out = train(footage, tmp_path / "model", iterations=150, cache=tmp_path / "cache", progress=False, **ONLY_ENCODER)
    frames, boxes = synthetic.clip(99, scene=True)
    model = read_model(out)
    with torch.no_grad():
        whole = torch.tensor([[0.0, -24, 192]])
        _, x, y, *_ = model.locator(point_samples(as_batch(frames[0]), torch.zeros(1).long(), whole, 64), whole)[0, 0]
    assert boxes[0, 0] < x < boxes[0, 2]
    assert boxes[0, 1] < y < boxes[0, 3]


def test_fine_tuning_starts_from_the_given_model(quick):
    tuned, faces = read_model(quick(init="faces", iterations=1, **ONLY_ENCODER)), read_model("faces")
    torch.testing.assert_close(tuned.generator.readout, faces.generator.readout, atol=0.01, rtol=0)
    assert tuned.locator is None


def test_mixed_precision_trains_and_keeps_float32_weights(quick):
    weights = list(read_model(quick(precision="bf16-mixed", iterations=2, **ONLY_ENCODER)).parameters())
    assert all(weight.dtype == torch.float32 and weight.isfinite().all() for weight in weights)


def test_the_paper_recipe_draws_pixels_and_refuses_labels(quick, monkeypatch):
    monkeypatch.setattr("latent_augment.evaluation.scores.DRAWS", 1)
    out = quick(recipe="paper")
    model = read_model(out)
    assert (model.config.latents, len(model.motions)) == (1024, 1)
    for net in (model.encoder, model.generator):
        kinds = [type(layer).__name__ for layer in net.modules()]
        assert kinds.count("Conv2d") + kinds.count("Linear") == kinds.count("BatchNorm2d") == 8

    image, augmenter = as_batch(synthetic.clip(99)[0][0]), functional.Augmenter(1, 1.5, out)
    change = augmenter.warp(image, [7])
    drawn = functional.warp_images(image, change)
    assert (drawn.shape, drawn.dtype) == (image.shape, image.dtype)
    assert not torch.equal(drawn, image)
    with pytest.raises(TypeError, match="draws new pixels"):
        functional.warp_masks(image[:, 0], change)


def test_an_existing_model_is_kept_unless_overwriting_is_asked_for(quick, tmp_path):
    (tmp_path / "model.safetensors").write_text("precious")
    with pytest.raises(TrainingError, match="--overwrite"):
        quick()
    assert (tmp_path / "model.safetensors").read_text() == "precious"
    assert read_model(quick(overwrite=True, **ONLY_ENCODER)).config.recipe == "warp"


def test_divergence_is_reported_and_writes_no_model(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(EncoderStage, "learning_rate", 1e30)
    monkeypatch.setattr("latent_augment.training.loop.CHECKPOINT_SECONDS", 0)
    with pytest.raises(TrainingError, match="diverged"):
        quick(iterations=10)
    assert not (tmp_path / "model.safetensors").exists() and not list(tmp_path.glob("*.checkpoint"))


def test_too_little_footage_is_refused(tmp_path):
    synthetic.write_frames(tmp_path / "short", synthetic.clip(frames=3)[0])
    with pytest.raises(FootageError, match="needs 16"):
        train(tmp_path / "short", tmp_path / "model", cache=tmp_path / "cache", progress=False)


@pytest.mark.parametrize(
    "options", [{"minutes": 0}, {"minutes": float("nan")}, {"recipe": "gan"}, {"stages": ["operator"]}, {"stages": []}]
)
def test_bad_settings_are_refused(quick, options):
    with pytest.raises(TrainingError, match=r"must be|--init"):
        quick(**options)


def test_the_stages_share_out_the_time_that_is_left():
    plan, names, spent = Plan(("encoder",), 10, None, "warp", None, None, 0), ["locator", "encoder", "generator"], 100
    for start in range(len(names)):
        spent += plan.length(names[start:], 0.0, spent)[0]
    assert 540 < spent < 600


def test_varied_scenery_takes_time_and_pairs_from_the_motions():
    plan, names = Plan(), ["locator", "outline", "encoder", "operator", "generator"]
    assert plan.length(names, 0.0, 0, varied=True)[0] > 1.4 * plan.length(names, 0.0, 0, varied=False)[0]
    assert plan.pairs_for(names, True) < plan.pairs_for(names, False) < plan.pairs_for(names[2:], True) == 5000
    assert Plan(iterations=630).length(names, 0.0, 0, varied=True)[1] == 250


def test_the_noise_trains_in_mixed_precision(quick):
    """Autocast's cache must not keep the cast that Stage III first makes without gradients."""
    second = quick("second", stages=["encoder", "operator"])
    options = {"stages": ["generator"], "init": second, "precision": "bf16-mixed"}
    early, late = (read_model(quick(f"{n}", iterations=n, **options)).generator.noise_gains for n in (1, 20))
    assert (late - early).abs().max() > 2e-4


def test_a_second_run_on_one_destination_is_refused(quick, tmp_path):
    with claim(tmp_path / "model.safetensors", False), pytest.raises(TrainingError, match="Another run is writing"):
        quick()
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_names_overwrite_and_yields_to_it(quick, tmp_path):
    (tmp_path / "model.safetensors.checkpoint").write_text("junk")
    with pytest.raises(TrainingError, match=r"checkpoint is truncated.*--overwrite"):
        quick(**ONLY_ENCODER)
    assert quick(overwrite=True, **ONLY_ENCODER).exists()


def test_a_run_that_dies_before_its_model_is_written_finishes_when_repeated(quick, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(NameError):
        patch.delattr("latent_augment.training.run.save_model")
        quick()
    card = read_model(quick(progress=True)).card
    assert f"{card['footage']['pairs']} kept" in (tmp_path / "model.report.html").read_text()
    assert (tmp_path / "model.objects.jpg").exists() and "%|" not in capsys.readouterr().err


def test_the_stages_one_by_one_find_the_object_as_one_run_does(tmp_path):
    footage = synthetic.write_footage(tmp_path / "scenes", clips=3, frames=8, scene=True, step=12)
    run = functools.partial(train, footage, iterations=3, cache=tmp_path / "cache", accelerator="cpu", progress=False)
    second = run(tmp_path / "second", stages=["operator"], init=run(tmp_path / "first", **ONLY_ENCODER))
    together = run(tmp_path / "together", stages=["encoder", "operator"])
    torch.testing.assert_close(read_file(second)[1], read_file(together)[1], rtol=0, atol=0)
