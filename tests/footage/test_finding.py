"""The object is found from the footage alone."""

import cv2
import numpy as np
import pytest
import torch
from synthetic import clip, texture, write_frames, write_video

from latent_augment.data.examples import split
from latent_augment.footage.teachers import hub, saliency, segmenter


def arena(turning, frames=60):
    """A dark 40 x 16 px animal with a tail, at a third of its length a frame; its centres and headings."""
    floor, pictures = texture(0, 240, 320, 20) // 8 + 180, []
    angles = np.arange(frames) * 0.13 * turning
    centres = np.c_[160 + 100 * np.sin(angles), 120 - 95 * np.cos(angles)]
    centres = centres if turning else np.c_[30 + 4.4 * np.arange(frames), np.full(frames, 120)]
    for centre, angle in zip(centres.round().astype(int), angles, strict=True):
        tail = (centre - 45 * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        picture = cv2.line(floor.copy(), centre.tolist(), tail.tolist(), (60, 60, 60))
        pictures.append(cv2.ellipse(picture, centre.tolist(), (20, 8), np.degrees(angle), 0, 360, (30, 30, 30), -1))
    return pictures, centres, angles


@pytest.mark.parametrize("turning", [True, False])
def test_before_a_fixed_camera_the_box_holds_the_animal_and_not_its_path(data, load, turning):
    frames, centres, angles = arena(turning)
    write_video(data / "a.mp4", frames)
    footage = load()
    (track,) = footage.tracks
    assert (footage.method, footage.fills_frame, footage.any_heading) == ("background", False, turning)
    assert np.abs(track.boxes - np.c_[centres - 20, centres + 20]).max() < 5
    assert np.abs(np.sin(track.headings - angles)).max() < 0.1
    areas = [np.count_nonzero(track.own_outline(n).mask) for n in range(len(track))]
    assert np.mean(areas) == pytest.approx(np.pi * 21 * 9, rel=0.2)


def test_a_few_videos_are_each_validated_on_their_end(data, load):
    for seed in (0, 1):
        write_video(data / f"{seed}.mp4", clip(seed, 30, scene=True)[0])
    seen, unseen = split(load())
    assert [len(track) for track in seen + unseen] == [27, 27, 3, 3]
    assert all(early.times[-1] < late.times[0] for early, late in zip(seen, unseen, strict=True))


def pan(frames=24):
    """A camera that pans over grey scenery with a red square in the middle of the picture."""
    scenery = texture(1, 144, 400)[..., :1].repeat(3, 2)
    pictures = [scenery[:, 6 * n : 6 * n + 192].copy() for n in range(frames)]
    for picture in pictures:
        picture[45:100, 65:125] = 255, 0, 0
    return pictures


@pytest.fixture
def colour_teacher(monkeypatch):
    """In DINOv2's place: patches are their colours, and red ones are salient, with noise."""

    def look(_, frame):
        colours = torch.tensor(cv2.resize(frame, (24, 18), interpolation=cv2.INTER_AREA) / 255).float()
        noise = torch.randn(18, 24, generator=torch.Generator().manual_seed(int(frame.sum())))
        return colours.flatten(0, 1) + 0.2, colours[..., 0] - colours[..., 1] - 0.4 + 0.3 * noise

    monkeypatch.setattr(saliency, "load_teacher", lambda *_, **__: object())
    monkeypatch.setattr(saliency, "_look", look)


def test_a_travelling_camera_takes_the_teachers_outline_once(data, load, colour_teacher, monkeypatch):
    write_video(data / "a.mp4", pan())
    footage = load()
    assert footage.method == "teacher" and np.abs(footage.tracks[0].boxes - [65, 45, 125, 100]).max() < 7
    monkeypatch.delattr(saliency, "load_teacher")
    assert load().fingerprint == footage.fingerprint


def test_labelled_stills_say_which_thing_in_the_videos_is_the_object(data, load, colour_teacher, tmp_path):
    frames = pan()
    for frame in frames:
        frame[8:40, 136:184] = 0, 0, 255
    write_video(data / "a.mp4", frames)
    write_frames(data, frames[:1], "still.png")
    (tmp_path / "boxes.csv").write_text("file,x,y,width,height\nstill.png,136,8,48,32\n")
    (track,) = load(labels=tmp_path / "boxes.csv").tracks
    assert np.abs(track.boxes - [136, 8, 184, 40]).max() < 7


def test_photos_alone_are_outlined_finely_and_only_once(data, load, colour_teacher, monkeypatch):
    monkeypatch.setattr(segmenter, "load_segmenter", object)
    monkeypatch.setattr(segmenter, "segment", lambda _, frame, *__: frame[..., 0] > frame[..., 1] + 99.0)
    for name, frame in zip("abcdefghij", pan(), strict=False):
        write_frames(data, [frame], f"{name}.png")
    for _ in range(2):
        footage = load(outlines=20)
        assert not footage.tracks and len(footage.stills) == 10
        for outline in (still.own_outline(0) for still in footage.stills):
            assert not outline.is_rough and np.count_nonzero(outline.mask) == pytest.approx(55 * 60, rel=0.02)
        monkeypatch.setattr(segmenter, "segment", None)


def test_without_a_network_the_downloads_are_announced_and_motion_serves(data, load, caplog):
    write_video(data / "a.mp4", pan())
    footage = load(outlines=4)
    assert footage.method == "motion" and not any(footage.tracks[0].outlines)
    announcement, fallback, *_ = (record.message for record in caplog.records if record.name == hub.__name__)
    assert "is downloaded" in announcement and "from motion alone" in fallback


def test_the_teachers_own_class_gives_features_and_attention_for_each_patch():
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=12, num_hidden_layers=1, num_attention_heads=2, attn_implementation="eager")
    features, attention = saliency._look(Dinov2Model(config).eval(), pan(1)[0])
    assert (features.shape, attention.shape) == ((15 * 21, 13), (15, 21)) and attention.min() < 0 < attention.max()


def test_the_segmenters_own_class_takes_its_smaller_pictures(tmp_path, monkeypatch):
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    Sam2Model(Sam2Config()).save_pretrained(tmp_path)
    monkeypatch.setattr(segmenter, "TEACHER", str(tmp_path))
    monkeypatch.setattr(segmenter, "LEAST_QUALITY", 0)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: "there")
    mask = segmenter.segment(segmenter.load_segmenter(), pan(1)[0], np.array([65.0, 45, 125, 100]), 10)
    assert mask.shape == (144, 192) and mask.sum() == mask[35:110, 55:135].sum() > 0
