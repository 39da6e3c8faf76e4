import csv
import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from frcnn_tools import FrcnnError, check_dataset, export_proposals, load_model, read_image
from frcnn_tools.proposals.export.defaults import FORMAT_NAMES
from frcnn_tools.proposals.export.names import distinct_names
from frcnn_tools.proposals.export.table import FORMATS
from helpers import COMMAND, folder_bytes, proposal_line, run, write_image, write_lines, write_pickle, write_text

DATASETS = ("yolo", "voc", "coco", "label-studio")
FIRST, NEAR_COPY, SECOND, WEAK = [10, 20, 59, 69], [12, 20, 61, 69], [100, 0, 199, 99], [70, 70, 90, 90]


def line(image, boxes=(FIRST,), scores=(0.9,), size=(200, 100), **meta):
    return proposal_line(str(image), list(boxes), list(scores), size=size) | {"image": str(image), "meta": meta}


@pytest.fixture
def proposals():
    lines = [
        line(write_image("photos/a.jpg"), [FIRST, NEAR_COPY, SECOND, WEAK], [0.9, 0.8, 0.4, 0.2]),
        line(write_image("photos/b.png", seed=1), [WEAK], [0.1]),
    ]
    return write_lines("p.jsonl", lines)


def export(format, *options, status=0):
    return run("export", "p.jsonl", "--format", format, "-o", "out", *options, status=status)


def read_back(folder="out"):
    report = check_dataset(folder)
    assert report.errors == []
    assert [finding for finding in report.dataset.findings if finding.kind != "low-anchor-coverage"] == []
    return {Path(entry.image).name: entry.boxes.astype(float).round(2).tolist() for entry in report.dataset}


def test_the_command_offers_every_format():
    assert tuple(FORMATS) == FORMAT_NAMES


@pytest.mark.parametrize("format", DATASETS)
def test_a_moved_export_reads_back_with_the_same_boxes(proposals, format):
    assert "2 model-labelled boxes of 2 images" in export(format).stderr
    assert b"model-labelled" in b"".join(folder_bytes("out").values())
    shutil.move("out", "moved")
    shutil.rmtree("photos")
    assert read_back("moved") == {"a.jpg": [FIRST, SECOND], "b.png": []}


def test_yolo_rows_are_centres_and_sizes_as_fractions(proposals):
    export("yolo")
    assert np.loadtxt("out/labels/a.txt").tolist() == [[0, 0.175, 0.45, 0.25, 0.5], [0, 0.75, 0.5, 0.5, 1]]
    assert Path("out/labels/b.txt").read_bytes() == b""
    assert Path("out/images/a.jpg").read_bytes() == Path("photos/a.jpg").read_bytes()
    assert not os.path.samefile("out/images/a.jpg", "photos/a.jpg")


def test_voc_corners_are_whole_and_count_from_one():
    write_lines("p.jsonl", [line(write_image("a.jpg"), [[-3, 20.4, 59.6, 250]])])
    export("voc")
    assert [corner.text for corner in ElementTree.parse("out/Annotations/a.xml").find("object/bndbox")] == [
        *("1", "21", "61", "100")
    ]


def test_pycocotools_reads_coco(proposals):
    export("coco")
    coco = COCO("out/annotations/instances_default.json")
    assert [(item["id"], item["bbox"], item["area"]) for item in coco.imgToAnns[1]] == [
        (1, [10, 20, 50, 50], 2500),
        (2, [100, 0, 100, 100], 10000),
    ]
    assert coco.imgs[2] == {"id": 2, "file_name": "b.png", "width": 200, "height": 100}


def test_label_studio_tasks_fit_their_config_and_find_their_images():
    write_lines("p.jsonl", [line(write_image("50% a&b+c#.jpg"))])
    export("label-studio")
    (task,), config = json.loads(Path("out/tasks.json").read_text()), ElementTree.parse("out/label_config.xml")
    assert Path("out", *parse_qs(urlsplit(task["data"]["image"]).query)["d"]).is_file()
    (region,), control = task["predictions"][0]["result"], config.find("RectangleLabels")
    assert (region["from_name"], region["to_name"]) == (control.get("name"), control.get("toName"))
    assert [region["value"][key] for key in ("x", "y", "width", "height")] == [5, 20, 25, 50]


def test_crops_hold_their_boxes_pixels():
    write_lines("p.jsonl", [line(write_image("out/=a.png"), [FIRST, SECOND], [0.9, 0.5])])
    export("crops", "--label", '=1+1, "x"', "--force")
    with open("out/index.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["image"], row["label"], row["score"]) for row in rows] == [
        ("./=a.png", '\'=1+1, "x"', score) for score in ("0.9", "0.5")
    ]
    for row, box in zip(rows, (FIRST, SECOND), strict=True):
        x1, y1, x2, y2 = corners = [int(row[key]) for key in ("x1", "y1", "x2", "y2")]
        assert corners == box
        assert np.array_equal(read_image(f"out/{row['crop']}"), read_image("out/=a.png")[y1 : y2 + 1, x1 : x2 + 1])


@pytest.mark.parametrize(
    ("meta", "options", "expected"),
    [
        ({"threshold": 0.5}, [], [FIRST]),
        ({"threshold": 0.2}, [], [FIRST, SECOND, WEAK]),
        ({"threshold": 0.5}, ["--min-score", 0.4], [FIRST, SECOND]),
        ({}, ["--min-score", 0, "--top", 2], [FIRST, SECOND]),
        ({"method": "selective-search"}, [], [FIRST, SECOND, WEAK]),
    ],
)
def test_which_boxes_are_kept(meta, options, expected):
    write_lines("p.jsonl", [line(write_image("a.jpg"), [FIRST, NEAR_COPY, SECOND, WEAK], [0.9, 0.8, 0.4, 0.2], **meta)])
    export("coco", *options)
    assert read_back() == {"a.jpg": expected}


def test_a_file_without_paths_or_scores_takes_a_dataset_and_keeps_ten(data):
    boxes = np.array([[x, 0, x + 9, 9] for x in range(0, 200, 10)], np.float32)
    write_pickle("p.pkl", [boxes] * 3)
    assert "--dataset" in run("export", "p.pkl", "--format", "coco", "-o", "out", status=1).stderr
    assert "--top" in run("export", "p.pkl", "--format", "coco", "-o", "out", "--dataset", data).stderr
    assert read_back() == dict.fromkeys(("a.jpg", "b.jpg", "c.jpg"), boxes[:10].tolist())


@pytest.mark.parametrize("ignore_exif", [False, True])
@pytest.mark.parametrize("orientation", [3, 6])
def test_a_rotated_photo_is_stored_as_the_model_saw_it(orientation, ignore_exif):
    seen = read_image(write_image("a.jpg", orientation=orientation), ignore_exif)
    write_lines("p.jsonl", [line("a.jpg", size=seen.shape[1::-1], ignore_exif=ignore_exif)])
    export("voc")
    with Image.open("out/JPEGImages/a.jpg") as stored:
        assert not stored.getexif()
        assert np.abs(np.asarray(stored)[..., ::-1].astype(int) - seen).mean() < 2
    assert read_back() == {"a.jpg": [FIRST]}


def test_every_image_becomes_an_8_bit_jpeg_or_png_under_its_true_suffix():
    images = [write_image(name) for name in ("a.gif", "b.tiff", "c.ppm", "d.jfif")]
    cv2.imwrite("e.png", np.arange(20_000, dtype=np.uint16).reshape(100, 200) // 8)
    images += ["e.png", write_image("f.jpg", format="PNG")]
    write_lines("p.jsonl", map(line, images))
    export("yolo")
    assert sorted(os.listdir("out/images")) == ["a.png", "b.png", "c.png", "d.jpg", "e.png", "f.png"]
    for original, stored in zip(images, sorted(Path("out/images").iterdir()), strict=True):
        assert np.array_equal(cv2.imread(stored, cv2.IMREAD_UNCHANGED), read_image(original))


def test_names_are_kept_unless_they_clash_or_are_unsafe():
    names = {
        "/x/keep me.v2.jpg": "keep me.v2",
        "/x/day1/1.jpg": "day1_1-2",
        "/x/day2/1.jpg": "day2_1",
        "/y/day1_1.jpg": "day1_1",
        "/x/A.jpg": "A",
        "/x/a.png": "a-2",
        "/x/Classes.jpg": "Classes-2",
        "/x/#1: a\nb .jpg": "_1_ a_b",
        f"/x/{'é' * 120}.jpg": "é" * 100,
    }
    assert dict(zip(names, distinct_names(list(names)), strict=True)) == names


@pytest.mark.parametrize("format", DATASETS)
def test_awkward_names_keep_their_own_boxes(format):
    names = ("one/1.jpg", "two/1.jpg", "two/1.png", "classes.jpg", "photo 1.jpg", "a&b 猫.v2.jpg", "x.jpg.jpg")
    boxes = [[10 * number, 0, 150, 50] for number in range(len(names))]
    lines = [line(write_image(name, seed=seed), [boxes[seed]]) for seed, name in enumerate(names)]
    write_lines("p.jsonl", lines)
    assert "renamed 4 images" in export(format).stderr
    found = {Path(entry.image).read_bytes(): entry.boxes[0].round().tolist() for entry in check_dataset("out").dataset}
    assert [found[Path(name).read_bytes()] for name in names] == boxes


@pytest.mark.parametrize("format", DATASETS)
@pytest.mark.parametrize("label", ["no", '<b> & "猫": #{x}'])
def test_the_label_stays_text(proposals, format, label):
    export(format, "--label", label)
    assert check_dataset("out").classes[label] == 2
    if format == "yolo":
        assert yaml.safe_load(Path("out/data.yaml").read_bytes())["names"] == {0: label}
    if format == "label-studio":
        assert ElementTree.parse("out/label_config.xml").find(".//Label").get("value") == label


@pytest.mark.parametrize(
    "settings",
    [
        {"label": " "},
        {"label": "a\nb"},
        {"label": "$5", "format": "label-studio"},
        {"format": "kitti"},
        {"top": 0},
        {"min_score": float("nan")},
        {"split": "train"},
    ],
)
def test_bad_settings_write_nothing(proposals, settings):
    with pytest.raises(FrcnnError):
        export_proposals(proposals, "out", **{"format": "yolo"} | settings)
    assert not Path("out").exists()


def test_missing_and_resized_images_are_named_and_left_out(proposals):
    write_image("photos/b.png", 50, 50)
    assert "b.png: its proposals are for 200 x 100, but it is 50 x 50" in export("coco", status=1).stderr
    assert list(read_back()) == ["a.jpg"]
    before = folder_bytes("out")
    os.remove("photos/a.jpg")
    assert "none of the images" in export("coco", "--force", status=1).stderr
    assert folder_bytes("out") == before


def test_force_replaces_only_what_we_wrote(proposals):
    write_text("out/notes.txt", "mine")
    assert "not empty" in export("yolo", status=1).stderr
    export("yolo", "--force")
    assert "--force" in export("voc", status=1).stderr
    export("voc", "--force")
    assert not Path("out/labels").exists() and Path("out/Annotations/a.xml").exists()
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("second", ["yolo", "voc"])
def test_force_never_replaces_corrections_or_parts_them_from_their_images(proposals, second):
    export("yolo")
    write_text("out/labels/b.txt", "0 0.5 0.5 0.2 0.2\n")
    before = folder_bytes("out")
    assert "labels/b.txt" in export(second, "--force", status=1).stderr
    assert folder_bytes("out") == before


def test_one_changed_digit_deep_in_a_long_file_is_a_correction():
    boxes = [[x, y, x + 4, y + 4] for x in range(0, 200, 5) for y in range(0, 100, 5)]
    write_lines("p.jsonl", [line(write_image("a.jpg"), boxes, [0.9] * len(boxes))])
    export("coco")
    file = Path("out/annotations/instances_default.json")
    assert file.stat().st_size > 80_000
    file.write_text("0.8".join(file.read_text().rsplit("0.9", 1)))
    assert "edited" in export("coco", "--force", status=1).stderr


def test_force_never_replaces_an_input(proposals):
    export("yolo")
    write_lines("p.jsonl", [line("out/images/a.jpg")])
    assert "is an input" in export("voc", "--force", status=1).stderr


def test_proposals_come_from_stdin(proposals):
    command = [*COMMAND, "export", "-", "--format", "yolo", "-o", "out", "-q"]
    assert subprocess.run(command, input=proposals.read_bytes(), capture_output=True, check=True).stderr == b""
    assert read_back()["a.jpg"] == [FIRST, SECOND]


def test_the_manual(data, documented):
    data.rename("images")
    documented("docs/export.md", "Export proposals as labels to correct")
    assert documented("docs/export.md", "From Python")["summary"].images == 3


def test_the_default_threshold_is_the_models_own(data):
    run("propose", data, "-o", "p.jsonl")
    assert export_proposals("p.jsonl", "out", "coco").thresholds == {load_model().description.threshold}
