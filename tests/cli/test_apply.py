"""`apply --labels`: each format is written as it was read, and its labels lie on the moved picture."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from pycocotools import mask as run_lengths
from pycocotools.coco import COCO

from latent_augment.cli import main
from latent_augment.datasets import apply
from latent_augment.evaluation.preview import PORTRAIT

NOSE, PATCH, SIDE = np.array([124, 124]), (104, 138, 144, 150), 256  # a red dot, and a green box on the mouth
OUTLINE = [104, 138, 144, 138, 144, 150, 104, 150]


@pytest.fixture(autouse=True)
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.array(Image.open(PORTRAIT))[:SIDE, 100 : 100 + SIDE]
    pixels[123:126, 123:126], pixels[138:150, 104:144] = (255, 0, 0), (0, 150, 0)
    Path("set/images/a").mkdir(parents=True)
    Image.fromarray(pixels).save("set/images/a/x.png")


def run(arguments, code=0, command="apply"):
    moves = "--steps 5 --motions turn-left" + " --workers 1" * (command == "apply")
    result = CliRunner().invoke(main, f"{command} {moves} {arguments}", catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def seen(path):
    """Where the dot and the patch are in a variant."""
    red, green, blue = np.array(Image.open(path), int).transpose(2, 0, 1)
    dot = np.argwhere(red - green - blue > 150)[:, ::-1]
    nose = dot[np.abs(dot - NOSE).max(1) < 30].mean(0)
    assert np.abs(nose - NOSE).max() > 4, "it moved"
    patch = np.zeros_like(red, bool)
    patch[120:170, 70:170] = (green - red > 40)[120:170, 70:170]
    return nose, patch


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def extent(mask):
    places = np.argwhere(mask)[:, ::-1]
    return np.r_[places.min(0), places.max(0) + 1]


def patch_mask():
    mask = np.zeros((SIDE, SIDE), np.uint8, order="F")
    mask[138:150, 104:144] = 1
    return mask


def write_coco(zoom=1):
    shared = {"image_id": 7, "category_id": 3, "bbox": [zoom * n for n in (104, 138, 40, 12)], "area": 1, "iscrowd": 0}
    packed = run_lengths.encode(np.asfortranarray(patch_mask().repeat(zoom, 0).repeat(zoom, 1)))
    keypoints = [*((NOSE + 0.5) * zoom - 0.5), 1, 0, 0, 0]
    annotations = [
        shared | {"id": 5, "segmentation": [[zoom * n for n in OUTLINE]], "keypoints": keypoints, "num_keypoints": 1},
        shared | {"id": 6, "segmentation": packed | {"counts": packed["counts"].decode()}, "category_id": 4},
        shared | {"id": 9, "attributes": {"shy": True}},
    ]
    images = [{"id": 7, "file_name": "a/x.png", "width": SIDE * zoom, "height": SIDE * zoom, "license": 2}]
    images.append({"id": 8, "file_name": "gone.png"})
    coco = {"info": {"by": "us"}, "images": images, "annotations": annotations, "categories": [{"id": 3}, {"id": 4}]}
    Path("set/coco.json").write_text(json.dumps(coco))


@pytest.mark.parametrize("zoom", [1, 2])
def test_coco(zoom):
    write_coco(zoom)
    assert "gone.png: it has labels but is not in SRC" in run("set/images out --labels set/coco.json -n 2 --originals")
    coco = COCO("out/coco.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["a/x.png", "a/x_1.png", "a/x_2.png"]
    assert len(coco.anns) == 9 and coco.dataset["info"] == {"by": "us"} and coco.imgs[3]["license"] == 2
    assert coco.imgToAnns[1][2]["bbox"] == [104, 138, 40, 12]
    (nose, patch), (polygon, packed, box) = seen("out/a/x_2.png"), coco.imgToAnns[3]
    np.testing.assert_allclose(polygon["keypoints"], [*nose, 1, 0, 0, 0], atol=0.8)
    for annotation in (polygon, packed):
        assert overlap(mask := coco.annToMask(annotation) > 0, patch) > 0.85 and annotation["area"] == mask.sum()
    for x, y, width, height in (annotation["bbox"] for annotation in (polygon, packed, box)):
        np.testing.assert_allclose([x, y, x + width, y + height], extent(patch), atol=1.5)
    assert box["attributes"] == {"shy": True} and box["area"] == pytest.approx(np.prod(box["bbox"][2:]), abs=0.5)


@pytest.mark.parametrize("paths", ["set out --labels set", "set/images out --labels set/labels"])
def test_yolo(paths):
    box, nose = "0.484375 0.5625 0.15625 0.046875", " ".join(map(str, (NOSE + 0.5) / SIDE))
    lines = [f"0 {box}", f"1 {box} {nose} 2 0 0 0", "2 " + " ".join(str(n / SIDE) for n in OUTLINE)]
    Path("set/labels/a").mkdir(parents=True)
    Path("set/labels/a/x.txt").write_text("\r\n".join(lines))
    Path("set/labels/classes.txt").write_text("a\nb\nc\n")
    run(paths)
    nose, patch = seen("out/images/a/x_1.png")
    box, pose, polygon = (
        np.array(line.split(), float) for line in Path("out/labels/a/x_1.txt").read_text().splitlines()
    )
    np.testing.assert_allclose(np.r_[box[1:3] - box[3:] / 2, box[1:3] + box[3:] / 2] * SIDE, extent(patch), atol=1.5)
    np.testing.assert_allclose(pose[5:7] * SIDE - 0.5, nose, atol=0.8)
    assert [box[0], pose[0], polygon[0], *pose[7:]] == [0, 1, 2, 2, 0, 0, 0]
    drawn = run_lengths.decode(run_lengths.frPyObjects([list(polygon[1:] * SIDE)], SIDE, SIDE))[..., 0]
    assert overlap(drawn > 0, patch) > 0.85


@pytest.mark.parametrize(("note", "moves_as_a_point"), [("names: [a]", [1, 3, 5, 7]), ("kpt_shape: [2, 2]", [5, 7])])
def test_nine_numbers_are_a_rotated_box_unless_the_data_set_says_pose(note, moves_as_a_point):
    Path("set/labels/a").mkdir(parents=True)
    Path("set/labels/a/x.txt").write_text("0" + f" {(NOSE[0] + 0.5) / SIDE}" * 8)
    Path("set/data.yaml").write_text(note)
    run("set out --labels set")
    numbers = np.loadtxt("out/labels/a/x_1.txt")
    at_the_nose = np.abs(numbers * SIDE - 0.5 - seen("out/images/a/x_1.png")[0][0]) < 0.8
    assert len(numbers) == 9 and [n for n in (1, 3, 5, 7) if at_the_nose[n]] == moves_as_a_point


@pytest.mark.parametrize("name", ["labeled-data\\a\\x.png", "labeled-data,a,x.png"])
def test_deeplabcut(name):
    Path("set/images").rename("set/labeled-data")
    gap = "," * (1 + name.count(","))
    head = [f"scorer{gap}me,me,me,me", f"bodyparts{gap}nose,nose,tail,tail", f"coords{gap}x,y,x,y"]
    Path("set/labeled-data/a/CollectedData_me.csv").write_text("\n".join([*head, f"{name},124,124,,"]))
    Path("set/config.yaml").write_text("Task: noses")
    run("set out --labels set")
    *rows, last = Path("out/labeled-data/a/CollectedData_me.csv").read_text().splitlines()
    assert rows == head and last.startswith(name.replace("x.png", "x_1.png,")) and last.endswith(",,")
    np.testing.assert_allclose(np.array(last.split(",")[-4:-2], float), seen("out/labeled-data/a/x_1.png")[0], atol=0.8)
    assert Path("out/config.yaml").read_text() == "Task: noses"


def test_a_table_of_boxes():
    Path("set/boxes.csv").write_text("Filename;note;x;y;w;h\na/x.png;mouth;104;138,0;40;12\n")
    run("set/images out --labels set/boxes.csv")
    _, (name, note, *box) = csv.reader(Path("out/boxes.csv").read_text().splitlines(), delimiter=";")
    assert (name, note) == ("a/x_1.png", "mouth")
    np.testing.assert_allclose(
        np.reshape(box, (2, 2)).astype(float).cumsum(0).ravel(), extent(seen(f"out/{name}")[1]), atol=1.5
    )


def test_masks_keep_their_ids_and_palette_and_spare_their_pixels_from_new_scenery():
    ids = patch_mask() * 3
    ids[:20, :20] = 9
    mask = Image.fromarray(ids).convert("P")
    mask.putpalette(list(range(30)))
    Path("set/masks/a").mkdir(parents=True)
    mask.save("set/masks/a/x.png")
    run("set out --labels set --scenery 1")
    moved = Image.open("out/masks/a/x_1.png")
    assert moved.getpalette()[:30] == list(range(30)) and set(np.unique(moved)) == {0, 3, 9}
    assert overlap(np.array(moved) == 3, seen("out/images/a/x_1.png")[1]) > 0.85
    same = np.array(Image.open("out/images/a/x_1.png")) == np.array(Image.open("set/images/a/x.png"))
    assert same[:20, :20].all() and same[:20, -20:].mean() < 0.1 and len(list(Path("out").rglob("*.png"))) == 2


def test_an_interrupted_run_goes_on_where_it_stopped(monkeypatch):
    write_coco()
    run("set/images whole --labels set/coco.json -n 3")
    write = apply._write

    def fill_the_disk(path, content):
        if path.name == "x_3.png":
            raise OSError(28, "No space left on device")
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(apply, "_write", fill_the_disk)
        assert "No space" in run("set/images out --labels set/coco.json -n 3", code=1)
    first = Path("out/a/x_1.png").stat().st_ino
    assert "exists" in run("set/images out --labels set/coco.json -n 3 --seed 1", code=1)
    run("set/images out --labels set/coco.json -n 3")
    whole, resumed = ({p.name: p.read_bytes() for p in Path(d).rglob("*") if p.is_file()} for d in ("whole", "out"))
    assert resumed == whole and Path("out/a/x_1.png").stat().st_ino == first


def test_labels_that_cannot_be_placed_stop_the_run_before_it_writes():
    Path("set/other.json").write_text('{"images": [{"id": 1, "file_name": "y.png"}], "annotations": []}')
    assert "such as 'y.png'" in run("set/images out --labels set/other.json", code=1)
    write_coco()
    Path("set/coco.json").write_text(Path("set/coco.json").read_text().replace("[104, 138, 40, 12]", "[104, null]"))
    assert "image 7 is not COCO JSON" in run("set/images out --labels set/coco.json", code=1)
    assert not Path("out").exists()


def test_preview_draws_the_labels():
    write_coco()
    run("set/images/a/x.png --labels set/coco.json --out sheet.png", command="preview")
    colours = {colour for _, colour in Image.open("sheet.png").getcolors(2**20)}
    assert {(0, 255, 0), (0, 255, 255)} <= colours
