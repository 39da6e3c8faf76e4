import json
import os
import shlex
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from frcnn_tools import MinibatchDump, box_iou, load_roidb
from helpers import labelled_folder, run, write_xml

SCALE = ["--set", "TRAIN.SCALES=200"]
PYRAMID = ["--set", "ANCHOR_STRIDES=4,8", "--set", "ANCHOR_SIZES=[[12,18],[32]]", "--set", "ANCHOR_GRID_ROUNDING=ceil"]


@pytest.fixture
def small():
    rng = np.random.default_rng(0)
    corners, sides = rng.integers(1, 170, (3, 20, 2)), rng.integers(12, 28, (3, 20, 2))
    boxes = np.concatenate([corners, corners + sides], 2)
    return labelled_folder("data", {str(n): [("bird", *box) for box in boxes[n]] for n in range(3)}, (300, 200))


def report_of(*arguments):
    return json.loads(run("anchors", *arguments, "--json").stdout)


def test_the_suggested_flags_give_the_coverage_that_is_claimed(small):
    report = report_of(small, *SCALE)
    suggested, flags = report["suggested"], shlex.split(report["suggested"]["flags"])
    assert (report["objects"], report["current"]["classes"]) == (60, {"bird": {"objects": 60, "covered": 0}})
    assert suggested["covered"] >= 0.9
    assert report_of(small, *flags)["current"] == suggested

    run("minibatch", small, *flags, "--anchor-targets", "--no-flip")
    dump, covered = MinibatchDump("minibatches"), []
    for blobs in dump:
        anchors = dump.anchors(*blobs["rpn_labels"].shape[1:3]).reshape(-1, 4)
        inside = anchors[(anchors[:, :2] >= 0).all(1) & (anchors[:, 2:] < (300, 200)).all(1)]
        covered.append(box_iou(blobs["gt_boxes"][:, :4], inside).max(1) >= 0.5)
    assert np.mean(covered) == suggested["covered"]


def test_a_pyramid_is_measured(small):
    current = report_of(small, *SCALE, *PYRAMID)["current"]
    assert current["covered"] > 0.9
    assert current["detectron2"]["MODEL.ANCHOR_GENERATOR.SIZES"] == [[12, 18], [32]]
    assert report_of(small, *shlex.split(current["flags"]))["current"] == current


def test_torchvision_takes_its_settings(small, require):
    require(find_spec("torchvision"), "torchvision is not installed: pip install '.[torch]'")
    import torch
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.image_list import ImageList

    suggested = report_of(small, *SCALE)["suggested"]
    arguments = eval(f"dict({suggested['torchvision']})", {"AnchorGenerator": AnchorGenerator})
    generator, settings = arguments.pop("rpn_anchor_generator"), suggested["settings"]
    assert arguments == {"min_size": 200, "max_size": 1000}
    assert generator.sizes == (tuple(settings["ANCHOR_SIZES"]),) * 5
    assert generator.aspect_ratios == (tuple(settings["ANCHOR_RATIOS"]),) * 5

    # Its FPN pads the images to a multiple of 32, and has strides from 4 to 64.
    maps = [torch.zeros(-(-224 // stride), 320 // stride) for stride in (4, 8, 16, 32, 64)]
    (corners,) = generator(ImageList(torch.zeros(1, 3, 224, 320), [(200, 300)]), maps)
    objects = np.concatenate([entry.boxes for entry in load_roidb(small)])
    assert np.mean(box_iou(objects, corners.numpy() - [0, 0, 1, 1]).max(1) >= 0.5) >= suggested["covered"]


def test_the_text_and_the_plot(small):
    text = run("anchors", small, *SCALE, "--plot", "a.png").stdout
    assert "needs a feature map of stride 8" in text and "--set ANCHOR_STRIDES=8" in text
    assert [line.split()[:3] for line in text.splitlines() if line.startswith("bird")] == [["bird", "60", "0.0%"]]
    assert Image.open("a.png").size == (1210, 682)
    photo = Path("data/0.jpg").read_bytes()
    assert "is an input" in run("anchors", small, "--plot", "data/0.jpg", "--force", status=1).stderr
    assert Path("data/0.jpg").read_bytes() == photo


def test_images_are_not_needed_but_bad_boxes_are_named(small):
    os.remove("data/0.jpg")
    assert report_of(small)["objects"] == 60
    write_xml("data/1.xml", [("bird", 50, 50, 10, 10)], (300, 200))
    assert "inverted" in run("anchors", small, status=1).stderr


def test_no_objects():
    assert "has no objects" in run("anchors", labelled_folder("data", {"a": []}), status=1).stderr


def test_the_manual(small, documented):
    small.rename("labelled")
    assert documented("docs/anchors.md")["report"].suggested.covered >= 0.9


def test_check_warns_of_low_coverage(small):
    fitting = shlex.split(report_of(small, *SCALE)["suggested"]["flags"])
    assert "anchors cover" not in run("check", small, *fitting).output
    assert "anchors cover only 0.0%" in run("check", small, "--set", "ANCHOR_SIZES=4000").output
