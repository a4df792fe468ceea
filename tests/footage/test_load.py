import json
import pickle

import numpy as np
import pytest
from PIL import Image
from synthetic import clip, texture, write_footage, write_frames, write_video

from latent_augment.errors import FootageError
from latent_augment.footage.reading.frames import Log
from latent_augment.footage.reading.video import decode_video

HEADER = "file,frame,x,y,width,height\n"


def error(first, second):
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize("step", [5, 25])
def test_a_turntable_fills_the_frame_and_has_a_still_camera(data, load, step):
    write_footage(data / "only", clips=2, frames=12, step=step)
    footage = load()
    assert footage.fills_frame
    assert [track.group for track in footage.tracks] == ["only/ball0", "only/ball1"]
    track = pickle.loads(pickle.dumps(footage.tracks[0]))
    assert error(track.frame(10), clip(0, 12, step=step)[0][10]) < 4
    assert np.allclose(track.times, np.arange(12) / 3)
    assert (track.boxes == [0, 0, 96, 96]).all() and (track.camera == np.eye(2, 3)).all()


def test_slow_footage_is_first_shown_from_a_few_clips(data, load, monkeypatch):
    write_footage(data, clips=10, frames=4)
    monkeypatch.setattr("latent_augment.footage.load.GLANCE_SECONDS", 0.0)
    shown = []
    footage = load(boxed=shown.append)
    assert [track.group for track in shown[0].tracks] == ["ball0", "ball1", "ball3", "ball4"]
    assert [track.group for track in footage.tracks] == [f"ball{n}" for n in range(10)]
    assert [len(seen.tracks) for seen in shown] == [4, 10]
    assert footage.fingerprint == load().fingerprint


def test_numbered_photos_are_stills_and_broken_files_are_named(data, load):
    write_footage(data / "clips", clips=2)
    write_frames(data / "photos", [texture(seed, 64, 64) for seed in range(5)])
    for name in ("clips/bad.MP4", "clips/ball0/frame99.png", ".hidden.mp4", "notes.txt"):
        (data / name).write_text("junk")
    footage = load()
    assert (len(footage.tracks), len(footage.stills)) == (2, 5)
    assert sorted(name for name, _ in footage.skipped) == ["clips/bad.MP4", "clips/ball0/frame99.png"]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.MOV", {"rotation": 90}), ("a.mp4", {"full_range": True}), ("a.mkv", {"pixels": "yuv420p10le"})],
)
def test_video_is_read_as_a_player_shows_it(data, load, name, options):
    frames = [np.repeat(frame[..., :1], 3, axis=2) for frame in clip(scene=True)[0]]
    write_video(data / name, frames, **options)
    assert error(load().tracks[0].frame(3), np.rot90(frames[3], options.get("rotation", 0) // 90)) < 3


def test_a_tag_that_is_not_utf_8(data, load):
    write_video(data / "a.mp4", clip(scene=True)[0])
    content = (data / "a.mp4").read_bytes()
    assert b"Lavf" in content  # the encoder's tag
    (data / "a.mp4").write_bytes(content.replace(b"Lavf", "Café".encode("latin-1")))
    assert len(load().tracks) == 1


def test_exif_orientation(data, load):
    frames, exif = clip(scene=True, frames=4)[0], Image.Exif()
    exif[0x0112] = 6
    data.mkdir()
    for n, frame in enumerate(frames):
        Image.fromarray(np.rot90(frame)).save(data / f"{n}.png", exif=exif)
    assert error(load().tracks[0].frame(0), frames[0]) < 4


def test_slow_motion_is_thinned_by_timestamp(data, load):
    write_video(data / "a.mp4", clip(frames=7, step=0.4)[0], times=[0, 0.04, 0.08, 0.12, 0.5, 0.55, 1.5])
    assert np.allclose([frame.seconds for frame in decode_video(data / "a.mp4", Log())], [0, 0.12, 0.5, 1.5])


def test_cuts_split_tracks_and_frozen_frames_go(data, load):
    first, second = clip(0, 6, scene=True)[0], clip(1, 5, scene=True)[0]
    write_video(data / "a.mp4", first + first[-1:] * 4 + second)
    assert [len(track) for track in load().tracks] == [6, 5]


def test_the_object_and_the_camera_are_found_under_shake(data, load):
    frames, boxes = clip(scene=True, shake=4)
    write_video(data / "a.mp4", frames)
    footage = load()
    (track,) = footage.tracks
    assert not footage.fills_frame
    assert np.abs(track.camera[:, :, 2] - (boxes - boxes[0])[:, :2]).max() < 1
    assert np.abs(track.boxes - boxes).mean() < 5


@pytest.mark.parametrize("shake", [0, 4])
def test_footage_without_motion_of_its_own_is_refused(data, load, shake):
    write_video(data / "a.mp4", clip(scene=True, step=0, shake=shake)[0])
    with pytest.raises(FootageError, match="nothing in it moves"):
        load()


def test_a_locator_that_finds_nothing_is_blamed(data, load):
    write_video(data / "a.mp4", clip(scene=True)[0])
    with pytest.raises(FootageError, match=r"locator finds no object in this footage.*--boxes"):
        load(locate=lambda frame: np.zeros((0, 4)))


def test_the_cache_is_reused_until_a_file_changes(data, load):
    write_footage(data, clips=1)
    first = load()
    written = first.tracks[0].store.stat().st_mtime_ns
    assert load().fingerprint == first.fingerprint and first.tracks[0].store.stat().st_mtime_ns == written
    write_frames(data / "ball0", clip(3)[0])
    assert load().fingerprint != first.fingerprint and not first.tracks[0].store.exists()


COCO = {
    "images": [{"id": n, "file_name": "a.mp4", "frame_id": n} for n in (2, 6)],
    "annotations": [{"image_id": 2, "bbox": [10.5, 20, 40, 40]}, {"image_id": 6, "bbox": [18.5, 20, 40, 40]}],
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", HEADER + "a.mp4,2,10.5,20,40,40\na.mp4,6,18.5,20,40,40\n"),
        ("b.csv", "\ufeffCows\n\nFile;Frame;X;Y;Width;Height\na.mp4;6,0;18,5;20;40;40\n;;;\n.\\a.mp4;2;10,5;20;40;40"),
        ("b.json", json.dumps(COCO)),
    ],
)
def test_boxes_are_interpolated_between_labelled_frames(data, load, name, text):
    write_video(data / "a.mp4", clip(scene=True)[0])
    assert np.allclose(load(text, name).tracks[0].boxes, [[x + 0.5, 20, x + 40.5, 60] for x in range(10, 20, 2)])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,,1,2,30,40", "line 2.*needs a frame number"),
        ("a.mp4,0,one,2,30,40", "line 2: x must be a number"),
        ('a.mp4,"1,200",1,2,30,40', "thousands"),
        ("a.mp4,0,.1,.2,.3,.4", "fractions"),
        ("b.mp4,0,1,2,30,40", "No file named"),
    ],
)
def test_bad_boxes_name_the_cause(data, load, row, cause):
    write_video(data / "a.mp4", clip(frames=3)[0])
    with pytest.raises(FootageError, match=cause):
        load(HEADER + row)


def test_a_locator_gives_a_track_for_each_object(data, load, tmp_path):
    write_video(data / "a.mp4", clip(scene=True)[0])
    write_frames(data / "empty", [texture(0, 40, 40)])
    write_frames(tmp_path / "photos", clip(frames=2)[0])
    both = np.array([[0, 0, 30, 30], [60, 60, 90, 90]], float)
    footage = load(locate=lambda _: both, backgrounds=[data / "empty"], stills=[tmp_path / "photos"])
    assert (len(footage.tracks), len(footage.stills), len(footage.backgrounds)) == (2, 4, 1)
    assert (footage.tracks[0].boxes == both[0]).all() and footage.tracks[0].others(5).tolist() == [both[1].tolist()]


def test_numbered_photos_from_one_studio_are_stills(data, load):
    write_footage(data / "clips", clips=2)
    write_frames(data / "studio", [clip(seed, 1)[0][0] for seed in range(24)])
    footage = load()
    assert ([track.group for track in footage.tracks], len(footage.stills)) == (["clips/ball0", "clips/ball1"], 24)
