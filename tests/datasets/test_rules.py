import json
import os
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import FrcnnError, limits, load_roidb
from helpers import labelled_folder, read_pickle, run, write_image, write_text, write_xml


@pytest.mark.parametrize(
    ("written", "read", "adjusted"),
    [
        ((0, 0, 50, 50), [0, 0, 49, 49], 1),
        ((1, 1, 1009, 102), [0, 0, 999, 99], 1),
        ((10.5, 20.25, 30.5, 40), [9.5, 19.25, 29.5, 39], 0),
        ((7, 7, 7, 7), [6, 6, 6, 6], 0),
    ],
)
def test_untidy_boxes(written, read, adjusted):
    roidb = load_roidb(labelled_folder("data", {"a": [("dog", *written)]}, (1000, 100)))
    assert (roidb[0].boxes.tolist(), roidb.adjusted.total()) == ([read], adjusted)


def test_size_zero_empty_images_and_slivers():
    labelled_folder("data", {"empty": [], "sliver": [("dog", 1, 1, 2000, 3)]}, (2000, 3))
    write_xml("data/sliver.xml", [("dog", 1, 1, 2000, 3)], (0, 0))
    messages = run("minibatch", "data").stderr
    assert "read from the image: 1" in messages
    assert "left out 2 entries" in messages
    assert np.load("minibatches/000000.npz")["data"].shape == (1, 2, 1000, 3)


@pytest.mark.parametrize("command", ["minibatch", "roidb"])
@pytest.mark.parametrize(
    ("corners", "message"),
    [
        ((120, 40, 30, 30), "is inverted (x2 < x1); it looks like x y w h read as corners"),
        ((1, 1, "nan", 9), "is not four finite numbers"),
        ((1, 1, "1e60", 9), "is not four finite numbers"),
        ((1, 1, 50, 103), "lies outside the 200 x 100 image"),
        ((-5, 1, 50, 50), "lies outside"),
    ],
)
def test_poison_stops_before_anything_is_written(data, command, corners, message):
    write_xml("data/b.xml", [("cat", 1, 1, 9, 9), ("dog", *corners)])
    error = run(command, data, status=1).stderr
    assert "b.jpg: box 2 (dog)" in error
    assert message in error
    assert os.listdir() == ["data"]


def test_exif_swap_is_named_and_the_choice_is_kept():
    write_image("data/a.jpg", orientation=6)
    write_xml("data/a.xml", [("dog", 1, 1, 190, 90)])
    assert (
        "annotated as 200 x 100, but the file is 100 x 200; it looks like width and height were swapped by EXIF"
        in run("roidb", "data", status=1).stderr
    )
    run("roidb", "data", "--ignore-exif")
    run("minibatch", "roidb.pkl")
    assert np.load("minibatches/000000.npz")["data"].shape == (1, 500, 1000, 3)


def test_drop_bad_lists_what_it_leaves_out(data):
    os.remove("data/a.jpg")
    assert "a.jpg: the image is missing" in run("roidb", data, "--drop-bad").stderr
    assert [record["id"] for record in read_pickle("roidb.pkl")] == ["b", "c"]


def test_a_truncated_image_stops_a_dump_unless_it_is_dropped(data):
    os.truncate("data/b.jpg", 1500)
    assert "b.jpg: cannot be decoded" in run("minibatch", data, status=1).stderr
    assert "wrote 4 batches" in run("minibatch", data, "--drop-bad", "--force").stderr


def test_check_lists_everything_in_one_pass():
    good = ("dog", 1, 1, 100, 100)
    objects = {
        "bad": [("dog", 50, 50, 9, 9), good, good, ("cat", 5, 5, 6, 6)],
        "cut": [good],
        "empty": [],
        "gone": [good],
        "torn": [],
    }
    labelled_folder("data", objects)
    os.remove("data/gone.jpg")
    Path("data/cut.jpg").write_bytes(Path("data/cut.jpg").read_bytes()[:1500])
    write_text("data/torn.xml", "<annotation><object>")
    report = json.loads(run("check", "data", "--json", status=1).stdout)
    errors, warnings = ([(row["id"], row["kind"], row["box"]) for row in report[key]] for key in ("errors", "warnings"))
    assert errors == [
        ("bad", "inverted-box", 1),
        ("cut", "bad-image", None),
        ("gone", "missing-image", None),
        ("torn", "bad-annotation", None),
    ]
    assert warnings == [("bad", "duplicate-box", 3), ("bad", "small-object", 4), ("empty", "no-usable-roi", None)]
    assert (report["classes"]["dog"], report["sizes"]) == (4, {"small": 1, "medium": 0, "large": 4})
    assert run("check", "data", status=1).stdout.endswith("4 errors, 3 warnings\n")


def test_limits(data, monkeypatch):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    write_text("data/b.xml", f'<!DOCTYPE a [<!ENTITY e0 "0123456789">{entities}]><annotation>&e9;</annotation>')
    os.truncate("data/c.xml", limits.MAX_ANNOTATION_BYTES + 1)
    monkeypatch.setattr(limits, "MAX_OBJECTS", 1)
    with pytest.raises(
        FrcnnError, match=r"(?s)2 objects are over the limit.*not readable XML.*over the limit of 16 MiB"
    ):
        load_roidb(data)
    with pytest.raises(FrcnnError, match="not a COCO annotation file"):
        load_roidb(write_text("deep.json", '{"info":' + "[" * 200_000))
