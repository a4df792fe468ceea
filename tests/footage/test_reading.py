"""Footage as people really have it is read whole and right, or is named."""

import os
import threading
from concurrent.futures import CancelledError

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from synthetic import clip, write_frames, write_video

from latent_augment.footage.reading import cache, pruning
from latent_augment.footage.reading.frames import Log
from latent_augment.footage.reading.shots import ALIKE, find_cuts, mismatch
from latent_augment.footage.reading.sources import find_sources
from latent_augment.footage.reading.video import decode_video

FRAMES = clip(scene=True, frames=16)[0]
GREY = [frame[..., 0] for frame in FRAMES]


def error(first, second):
    return np.abs(first.astype(float) - second).mean()


def frames_of(footage):
    return [track.frame(n) for track in footage.tracks for n in range(len(track))]


@pytest.mark.parametrize("suffix", ["h264", "ts", "m2ts", "flv", "3gp", "avi"])
def test_every_container_gives_its_frames_in_order(data, load, suffix):
    write_video(data / f"a.{suffix}", FRAMES)
    (track,) = load().tracks
    assert len(track) == len(FRAMES) and (np.diff(track.times) > 0).all()


def test_segments_with_their_own_clocks_are_read_to_the_end(data, load):
    for n in (0, 1):
        write_video(data / "a.ts", FRAMES[8 * n : 8 * n + 8])
        with (data / "joined.mts").open("ab") as file:
            file.write((data / "a.ts").read_bytes())
    (data / "a.ts").unlink()
    assert len(frames_of(load())) == len(FRAMES)


def test_a_corrupt_packet_costs_only_its_frame_and_is_named(data, load):
    write_video(data / "a.mp4", FRAMES)
    with av.open(data / "a.mp4") as container:
        place = [packet.pos for packet in container.demux() if packet.size][-2]
    with (data / "a.mp4").open("r+b") as file:
        file.seek(place)
        file.write(b"\xff" * 8)
    footage = load()
    assert len(frames_of(footage)) == len(FRAMES) - 1
    assert footage.skipped == [("a.mp4", "1 of its frames cannot be decoded")]


@pytest.mark.parametrize("rate", [30, 250, 1000])
def test_fast_footage_keeps_the_frames_in_which_things_have_moved(data, load, rate):
    write_video(data / "a.mp4", clip(scene=True, frames=100, step=2)[0], rate=rate)
    (track,) = load().tracks
    assert 25 <= len(track) < 80


@pytest.mark.parametrize("turns", range(4))
def test_a_mirroring_display_matrix_is_honoured(data, turns):
    write_video(data / "a.mp4", FRAMES[:2], rotation=90 * turns, mirrored=True)
    shown = next(decode_video(data / "a.mp4", Log())).pixels
    assert error(shown, np.rot90(FRAMES[0], turns)[:, ::-1]) < 8


def test_interlaced_video_loses_its_combing(data):
    combed = FRAMES[0].copy()
    combed[1::2] = 255 - combed[1::2]
    write_video(data / "a.mkv", [combed] * 2, pixels="yuv444p", options={"x264-params": "interlaced=1"})
    assert error(next(decode_video(data / "a.mkv", Log())).pixels, FRAMES[0]) < 8


def test_hdr_is_named(data, load):
    write_video(data / "a.mp4", FRAMES, options={"color_trc": "smpte2084", "x264-params": "transfer=smpte2084"})
    assert "HDR" in dict(load().skipped)["a.mp4"]


@pytest.mark.parametrize(
    "convert",
    [lambda grey: grey.astype("u2") * 4, lambda grey: grey.astype("u2") * 16, lambda grey: np.float32(grey / 255)],
    ids=["10-bit", "12-bit", "float"],
)
@pytest.mark.parametrize("stacked", [False, True])
def test_deep_frames_are_not_crushed_as_files_or_as_pages(data, load, convert, stacked):
    if stacked:
        data.mkdir()
        first, *rest = (Image.fromarray(convert(grey)) for grey in GREY)
        first.save(data / "stack.tif", save_all=True, append_images=rest)
    else:
        write_frames(data, [convert(grey) for grey in GREY], "{}.tif")
    assert error(np.array(frames_of(load()))[..., 0], np.array(GREY)) < 3


@pytest.mark.parametrize("name", ["{hash:.8}-f{n}.png", "cow_mp4-{n}_jpg.rf.{hash}.jpg", "f{n:04}_cam1.png"])
def test_frames_are_known_by_the_names_that_tools_give_them(data, load, name):
    data.mkdir()
    for n, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(data / name.format(n=n, hash=np.random.default_rng(n).bytes(16).hex()), quality=95)
    assert error(np.array(frames_of(load())), np.array(FRAMES)) < 6


def test_two_cameras_and_many_objects_in_one_folder_are_told_apart(data):
    data.mkdir()
    names = [f"f{n}_cam{c}.jpg" for n in range(9) for c in (1, 2)]
    for name in names + [f"obj{o}__{5 * n}.jpg" for o in range(12) for n in range(9)]:
        (data / name).touch()
    patterns = {source.pattern for source in find_sources([data], [], [], [], [])}
    assert patterns == {"f*_cam1.jpg", "f*_cam2.jpg", *(f"obj{o}__*.jpg" for o in range(12))}


def test_a_projects_masks_labelled_frames_and_unknown_files_are_named_and_are_no_footage(data, load):
    for folder in ("JPEGImages/a", "Annotations/a", "labeled-data/a"):
        write_frames(data / folder, FRAMES)
    for name in ("scan.dcm", "config.yaml"):
        (data / name).touch()
    footage = load()
    assert [track.name for track in footage.tracks] == ["JPEGImages/a/frame*.png"]
    assert {name: reason.partition(";")[0] for name, reason in footage.skipped} == {
        "Annotations/ (16 files)": "taken for masks",
        "labeled-data/ (16 files)": "taken for labelled frames",
        "*.dcm": "not a known kind of video or picture",
    }


def test_a_shot_and_its_camera_go_on_from_one_block_to_the_next(data, load, monkeypatch):
    monkeypatch.setattr(cache, "BLOCK", 6)
    frames, boxes = clip(scene=True, shake=4)
    write_video(data / "a.mp4", frames)
    (track,) = load().tracks
    assert np.abs(track.camera[:, :, 2] - (boxes - boxes[0])[:, :2]).max() < 1


def test_decoding_stops_when_asked_and_leaves_nothing(data, tmp_path):
    write_video(data / "a.mp4", FRAMES)
    (stop := threading.Event()).set()
    with pytest.raises(CancelledError):
        cache.load_clip(find_sources([data], [], [], [], [])[0], tmp_path / "cache", stop)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_the_cache_loses_leftovers_and_its_oldest_entries_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "LIMIT", 250)
    days = {f"footage/{'a' * 20}/x": 9, f"records-3-{'b' * 32}-warp/5/x": 8, f"footage/{'c' * 20}/x": 7}
    days |= {
        f"footage/{'d' * 20}/x": 0,
        f"footage/{'d' * 20}/.1.partial": 1,
        "footage/holiday/x": 99,
        "records-1/x": 99,
    }
    for name, age in days.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(100))
        os.utime(path, (path.stat().st_mtime - 86400 * age,) * 2)
    pruning.prune(tmp_path)
    assert [(tmp_path / name).exists() for name in days] == [False, False, True, True, False, True, True]


def test_twelve_bits_in_colour_pictures_and_in_grey_video_are_not_crushed(data, load):
    frames = clip(frames=6)[0]
    (data / "pictures").mkdir(parents=True)
    with av.open(data / "grey.mkv", "w") as container:
        stream = container.add_stream("ffv1", 8, width=96, height=96, pix_fmt="gray16le")
        for n, frame in enumerate(frames):
            deep = frame.astype(np.uint16) << 4
            cv2.imwrite(str(data / f"pictures/{n}.png"), deep[..., ::-1])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(deep[..., 1].copy(), "gray16le")))
        container.mux(stream.encode())
    grey, colour = sorted(load().tracks, key=lambda track: track.name)
    assert np.abs(colour.frame(0).astype(int) - frames[0]).mean() < 3
    assert np.abs(grey.frame(0)[..., 1].astype(int) - frames[0][..., 1]).mean() < 3


def test_a_flicker_is_no_cut():
    frames = [frame // 2 + np.uint8(40 + 5 * (n >= 6)) for n, frame in enumerate(clip(frames=12, step=1)[0])]
    assert mismatch(*frames[5:7]) > ALIKE and not find_cuts(frames, may_be_unrelated=False).any()
    assert find_cuts(frames[:6] + clip(1, 6, step=1)[0], may_be_unrelated=False).tolist() == [n == 5 for n in range(11)]


def test_of_too_much_video_even_stretches_are_read_and_none_is_joined_to_the_next(data, load, monkeypatch):
    monkeypatch.setattr("latent_augment.footage.reading.video.STRETCH_FRAMES", 8)
    write_video(data / "a.mp4", clip(frames=128, step=4)[0], options={"g": "8", "sc_threshold": "0"})
    numbers = [frame.number for frame in decode_video(data / "a.mp4", Log(), 1 / 4)]
    assert numbers == [n for n in range(128) if n % 32 < 8]
    footage = load(seconds=4)
    assert [len(track) for track in footage.tracks] == [8] * 4 and "1/4" in footage.skipped[0][1]
    assert sum(map(len, load(seconds=9).tracks)) == 128
    labelled = load("file,frame,x,y,width,height\na.mp4,110,9,9,70,70\na.mp4,112,9,9,70,70", seconds=4)
    assert labelled.tracks and not labelled.skipped, "a video with labels is read whole"
