import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from synthetic import clip, write_frames, write_video

from latent_augment.errors import FootageError

FRAMES = clip(scene=True)[0]  # 192 x 144
BOX, POINTS = [48, 36, 96, 108], [54, 42, 90, 102]  # the keypoints' box with its margin is the same
MASK = np.zeros((144, 192), np.uint8, order="F")
MASK[36:108, 48:96] = 1
PACKED = {"size": [144, 192], "counts": rle.encode(MASK)["counts"].decode()}
RUNS = np.diff(np.flatnonzero(np.diff(MASK.ravel("F"), prepend=1, append=1))).tolist()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def coco(*annotations, name="a.png", **image):
    return json.dumps(
        {"images": [{"id": 1, "file_name": name} | image], "annotations": [{"image_id": 1} | a for a in annotations]}
    )


@pytest.fixture
def project(data, tmp_path):
    """An unlabelled video in the footage, and one photo in a project beside it."""
    write_video(data / "walk.mp4", FRAMES)
    write_frames(tmp_path / "project/images", FRAMES[:1], "a.png")
    return tmp_path / "project"


def box_of_the_still(footage):
    assert len(footage.tracks) == 1
    (still,) = footage.stills
    return still.boxes[0].tolist()


@pytest.mark.parametrize(
    ("annotations", "image"),
    [
        ([{"bbox": [48, 36, 48, 72], "iscrowd": "0"}, {"bbox": [0, 0, 9, 9], "iscrowd": 1}], {}),
        ([{"bbox": [96, 72, 96, 144]}], {"width": 384, "height": 288}),
        ([{"segmentation": [[48, 36, 96, 50, 70, 108]]}], {}),
        ([{"segmentation": PACKED, "iscrowd": 1}], {}),
        ([{"segmentation": {"size": [144, 192], "counts": RUNS}, "iscrowd": 1, "attributes": {}}], {}),
        ([{"keypoints": [54, 42, 2, 0, 0, 0, 90, 102, 1]}], {}),
    ],
    ids=["crowd", "other size", "polygon", "packed", "cvat", "keypoints"],
)
def test_coco(project, load, annotations, image):
    assert box_of_the_still(load(labels=write(project / "coco.json", coco(*annotations, **image)))) == BOX


@pytest.mark.parametrize(
    "line",
    [
        "0 .375 .5 .25 .5",
        "0 .375 .5 .25 .5 .3 .4 .45 .7",
        "0 .375 .5 .25 .5 .3 .4 2 0 0 0",
        "0 .25 .25 .5 .3 .5 .75 .3 .7",
        "0 .25 .25 .5 .3 .4 .75",
    ],
    ids=["box", "pose", "pose with visibility", "polygon", "triangle"],
)
@pytest.mark.parametrize("folder", ["labels", "."])
def test_yolo(project, load, line, folder):
    write(project / "labels/a.txt", f"{line}\n\n")
    write(project / "classes.txt", "cow")
    assert box_of_the_still(load(labels=project / folder)) == pytest.approx(BOX)


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
@pytest.mark.parametrize("folder", ["masks", "."])
def test_a_folder_of_masks(project, load, mode, folder):
    (project / "masks").mkdir()
    Image.fromarray(MASK * 200).convert(mode).save(project / "masks/a.png")
    assert box_of_the_still(load(labels=project / folder)) == BOX


@pytest.mark.parametrize(
    "table",
    [
        "scorer,me,me,me,me,me,me\nbodyparts,a,a,b,b,c,c\ncoords,x,y,x,y,x,y\nlabeled-data\\old\\a.png,53.5,41.5,,,89.5,101.5",
        "scorer;;;me;me;me;me;me;me\nindividuals;;;m1;m1;m1;m1;m2;m2\nbodyparts;;;a;a;b;b;a;a\ncoords;;;x;y;x;y;x;y\n"
        "labeled-data;walk;a.png;53,5;41,5;89,5;101,5;;\n",
    ],
    ids=["one animal", "several"],
)
def test_a_deeplabcut_project_is_both_footage_and_labels(data, load, table):
    write_video(data / "videos/walk.mp4", FRAMES)
    write_frames(data / "labeled-data/walk", FRAMES[:1], "a.png")
    write(data / "labeled-data/walk/CollectedData_me.csv", table)
    assert box_of_the_still(load(labels=data)) == BOX


def test_masks_of_a_sequence_give_its_track(data, load):
    write_frames(data / "JPEGImages/a", FRAMES, "{}.jpg")
    write_frames(data / "Annotations/a", [MASK] * len(FRAMES), "{}.png")
    footage = load(labels=data)
    assert footage.tracks[0].boxes.tolist() == [BOX] * len(FRAMES) and not footage.stills


@pytest.mark.parametrize("name", ["/data/upload/3/3fa85f64-walk.mp4", "C:\\clips\\walk.mp4"])
def test_a_longer_path_a_total_a_flat_box_and_one_past_the_end_do_no_harm(data, load, name):
    write_video(data / "walk.mp4", FRAMES)
    rows = [f"{name},{frame},48,36,48,{height}" for frame, height in ((0, 72), (5, 0), (31, 72))]
    footage = load("\n".join(["file,frame,x,y,width,height", *rows, "Total,36,144,108,144,144"]))
    assert footage.tracks[0].boxes.tolist() == [BOX] * len(FRAMES)
    (place, flat), (_, beyond) = footage.skipped
    assert place.endswith("line 3") and flat == "it has no area" and "beyond its last frame" in beyond


def test_boxes_land_on_their_frames_in_an_avi_with_b_frames(data, load):
    write_video(data / "a.avi", FRAMES)
    rows = [f"a.avi,{n},{n % 3 * 10},0,50,50" for n in range(len(FRAMES))]
    boxes = load("\n".join(["file,frame,x,y,width,height", *rows])).tracks[0].boxes
    assert boxes[:, 0].tolist() == [n % 3 * 10 for n in range(len(FRAMES))]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("coco.json", coco({"id": 7, "bbox": [1, None, 30, 40]}), "annotation 7 cannot be read.*four numbers"),
        ("coco.json", coco({"bbox": [1, 2, 30, 40]}, width=144, height=192), "drawn on 144 x 192.*EXIF"),
        ("coco.json", "[]", "not COCO JSON"),
        ("labels/a.txt", "0 48 36 48 72", r"a\.txt, line 1 is no YOLO label"),
        ("labels/a.txt", "0 .5 .5 .2 .2\n1 .5 .5 .2 .2", "line 2 has a second class"),
    ],
)
def test_bad_labels_name_their_place_and_cause(project, load, name, text, cause):
    path = write(project / name, text)
    with pytest.raises(FootageError, match=cause):
        load(labels=path if path.suffix == ".json" else path.parent)
