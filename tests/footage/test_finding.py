"""The object is found from the footage alone."""

import cv2
import numpy as np
import pytest
import torch
from synthetic import clip, texture, write_video

from latent_augment.data.examples import split
from latent_augment.footage.tracking import finding, teacher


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
    assert (footage.method, footage.fills_frame, footage.any_heading) == (finding.BACKGROUND, False, turning)
    assert np.abs(track.boxes - np.c_[centres - 20, centres + 20]).max() < 5
    assert np.abs(np.sin(track.headings - angles)).max() < 0.1
    assert track.outlines.mean() / 255 == pytest.approx(np.pi * 20 * 8 / 60**2, abs=0.05)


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


def test_a_travelling_camera_takes_the_teachers_outline_once(data, load, monkeypatch):
    def look(_, frame):
        colours = torch.tensor(cv2.resize(frame, (24, 18), interpolation=cv2.INTER_AREA) / 255).float()
        noise = torch.randn(18, 24, generator=torch.Generator().manual_seed(int(frame.sum())))
        return colours + 0.2, colours[..., 0] - colours[..., 1] - 0.4 + 0.3 * noise

    monkeypatch.setattr(teacher, "_load", object)
    monkeypatch.setattr(teacher, "_look", look)
    write_video(data / "a.mp4", pan())
    footage = load()
    assert footage.method == finding.TAUGHT and np.abs(footage.tracks[0].boxes - [65, 45, 125, 100]).max() < 7
    monkeypatch.delattr(teacher, "_load")
    assert load().fingerprint == footage.fingerprint


def test_without_a_network_the_download_is_announced_and_motion_serves(data, load, caplog):
    write_video(data / "a.mp4", pan())
    assert load().method == finding.MOTION
    announcement, fallback = (record.message for record in caplog.records if record.name == teacher.__name__)
    assert "is downloaded" in announcement and "from motion alone" in fallback


def test_the_teachers_own_class_gives_features_and_attention_for_each_patch():
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=12, num_hidden_layers=1, num_attention_heads=2, attn_implementation="eager")
    features, attention = teacher._look(Dinov2Model(config).eval(), pan(1)[0])
    assert (features.shape, attention.shape) == ((15, 21, 12), (15, 21)) and attention.min() < 0 < attention.max()
