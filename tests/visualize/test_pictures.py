import os
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import read_image
from frcnn_tools.datasets.entry import DatasetOptions
from frcnn_tools.visualize.scene import View
from frcnn_tools.visualize.sections import open_section
from helpers import proposal_line, run, write_lines, write_text, write_xml


@pytest.fixture
def proposals():
    boxes = [[20, 10, 99, 59], [20, 10, 44, 59], [150, 60, 190, 90]]
    return write_lines("proposals.jsonl", [proposal_line(stem, boxes) for stem in "abc"])


def pictures():
    return sorted(path.name for path in Path("visualizations").glob("*.jpg"))


def marks(path, index, layer):
    picture = open_section(Path(path), None, DatasetOptions(), View(), 1).scenes[index].load()
    return [mark for mark in picture.marks if mark.layer == layer]


@pytest.mark.parametrize(("flags", "drawn"), [([], True), (["--top", 2], False), (["--min-score", 0.75], False)])
def test_the_third_box_is_drawn_only_if_chosen(data, proposals, flags, drawn):
    run("visualize", *flags)
    bottom_edge = read_image("visualizations/a.proposals.jpg")[362, 620:740].astype(int)
    assert (np.abs(bottom_edge - [233, 180, 86]).mean() < 30) == drawn


def test_no_argument_shows_what_is_here_and_replaces_only_its_own(data, proposals):
    run("minibatch", data, "--count", 1)
    run("visualize", "--limit", 2)
    assert pictures() == ["000000.minibatch.jpg", "a.proposals.jpg", "b.proposals.jpg"]
    write_text("visualizations/mine.jpg", "mine")
    run("visualize", proposals, "--limit", 1)
    assert pictures() == ["a.proposals.jpg", "mine.jpg"]
    write_text("index.html", "mine")
    assert "not ours" in run("visualize", "-o", ".", status=1).stderr
    assert Path("index.html").read_text() == "mine"


def test_a_limit_keeps_the_worst(data, proposals):
    run("visualize", "--gt", data, "--limit", 2)
    assert pictures() == ["a.recall.jpg", "c.recall.jpg"]


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_minibatch_pixels_and_decoded_targets(data, proposals, layout):
    measured = [
        "--set",
        "TRAIN.BBOX_NORMALIZE_TARGETS_PRECOMPUTED=false",
        "--set",
        "PIXEL_MEANS=1,2,3",
        "--set",
        "TRAIN.SCALES=100",
    ]
    run("minibatch", data, "--mode", "roi", "--proposals", proposals, "--no-shuffle", "--layout", layout, *measured)
    picture = open_section(Path("minibatches"), None, DatasetOptions(), View(), 1).scenes[4].load()
    assert np.array_equal(picture.pixels, read_image("data/b.jpg")[:, ::-1])
    assert [mark.box for mark in marks("minibatches", 4, "target")] == [[80, 10, 179, 59]] * 2
    assert [mark.box for mark in marks("minibatches", 4, "truth")] == [[80, 10, 179, 59]]
    assert sorted(mark.label for mark in marks("minibatches", 4, "foreground")) == ["cat 0.80", "cat 1.00"]


def test_a_datasets_findings_are_marked_first(data):
    write_xml("data/c.xml", [("dog", 90, 11, 21, 60)])
    assert [(mark.box, mark.label) for mark in marks(data, 0, "error")] == [([20, 10, 89, 59], "inverted box")]


def test_bad_input(data, proposals):
    os.remove("data/b.jpg")
    assert "b.jpg: No such file" in run("visualize", status=1).stderr
    assert len(pictures()) == 3
    assert "not a minibatch" in run("visualize", write_text("1.npz", "junk"), status=1).stderr
    os.remove(proposals)
    assert "frcnn propose" in run("visualize", status=1).stderr
