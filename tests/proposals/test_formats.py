import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from frcnn_tools import FrcnnError, load_roidb, read_proposals
from frcnn_tools.boxes import as_boxes
from frcnn_tools.proposals.formats.names import BY_POSITION, SUFFIXES
from frcnn_tools.proposals.formats.writers import write_proposals
from frcnn_tools.proposals.record import ProposalRecord
from frcnn_tools.rpn.scores import strictly_falling
from helpers import (
    labelled_folder,
    proposal_line,
    read_lines,
    read_pickle,
    run,
    write_image,
    write_lines,
    write_pickle,
    write_text,
)

BOXES = [[10, 20, 59, 69], [0, 0, 4, 9]]
quarter = st.integers(0, 400).map(lambda value: value / 4)
box = st.tuples(quarter, quarter, quarter, quarter).map(lambda v: [v[0], v[1], v[0] + v[2], v[1] + v[3]])


def convert(format):
    write_lines("in.jsonl", [proposal_line("000001", BOXES, [0.5, 0.5]), proposal_line("000002", BOXES)])
    run("convert", "in.jsonl", "--format", format, "-o", "out")
    return "out"


def test_py_faster_rcnn():
    content = read_pickle(convert("py-faster-rcnn"))
    assert [(boxes.dtype, boxes.tolist()) for boxes in content] == [(np.float32, BOXES)] * 2


def test_mat_stays_a_cell_array():
    cells = scipy.io.loadmat(convert("mat"), appendmat=False)["boxes"].ravel()
    assert [cell[0].tolist() for cell in cells] == [[21, 11, 70, 60]] * 2


def test_detectron():
    content = read_pickle(convert("detectron"))
    assert (content["ids"], content["boxes"][0].tolist(), content["scores"][0].tolist()) == (
        ["000001", "000002"],
        BOXES,
        [0.5, 0.5],
    )


def test_detectron2_keeps_the_order_of_equal_scores():
    content = read_pickle(convert("detectron2"))
    order = content["objectness_logits"][0].argsort()[::-1]
    assert (content["bbox_mode"], content["boxes"][0][order].tolist()) == (0, [[10, 20, 60, 70], [0, 0, 5, 10]])


def test_mmdet():
    assert read_pickle(convert("mmdet"))["data/000002.jpg"]["bboxes"][0].tolist() == [10, 20, 60, 70]


def test_coco():
    assert json.loads(Path(convert("coco")).read_text())[0] == {
        "image_id": "000001",
        "category_id": 1,
        "bbox": [10, 20, 50, 50],
        "score": 0.5,
    }


@pytest.mark.parametrize("format", SUFFIXES)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(images=st.lists(st.lists(st.tuples(box, st.integers(0, 8)), max_size=4), min_size=1, max_size=3))
def test_round_trip(format, images):
    arrays = [
        (as_boxes([box for box, _ in rows]), np.float32(sorted(score / 8 for _, score in rows)[::-1]))
        for rows in images
    ]
    records = [
        ProposalRecord(lambda pair=pair: pair, index, os.path.abspath(f"{index}.jpg"), 300, 300)
        for index, pair in enumerate(arrays)
    ]
    with open("file", "wb") as file:
        write_proposals(records, format, file, Path("file"))
    expected = [pair for pair in arrays if len(pair[0]) or format != "coco"]
    for record, (boxes, scores) in zip(read_proposals("file"), expected, strict=True):
        assert record.load()[0].tolist() == boxes.tolist()
        if format not in BY_POSITION:
            np.testing.assert_allclose(record.load()[1], scores, atol=1e-5)


@given(st.lists(st.integers(-3, 3), max_size=9))
def test_strictly_falling(values):
    values = np.float32(sorted(values, reverse=True))
    assert (np.diff(strictly_falling(values)) < 0).all()
    np.testing.assert_allclose(strictly_falling(values), values, atol=1e-5)


@pytest.mark.parametrize("format", ["py-faster-rcnn", "mat", "detectron2", "mmdet"])
def test_a_skipped_image_does_not_shift_the_rest(data, format):
    write_text("data/b.jpg", "broken")
    run("propose", data, "--format", format, "--top", 5, "-o", "out", status=1)
    assert [len(record.load()[0]) for record in read_proposals("out")] == [5, 0, 5]


def merged(dataset, proposals):
    return {entry.id: entry.boxes[-1, 0] for entry in load_roidb(dataset, proposals=proposals)}


def test_joins_by_name_whatever_the_order_and_the_machine():
    labelled_folder("data", {stem: [("dog", 1, 1, 9, 9)] for stem in ("x/a", "y/a", "b")})
    lines = [
        proposal_line(stem, [[x, 0, 50, 50]], folder="/elsewhere") for x, stem in enumerate(["y/a", "b", "z/a", "x/a"])
    ]
    assert merged("data", write_lines("p.jsonl", lines)) == {"y/a": 0, "b": 1, "x/a": 3}
    with pytest.raises(FrcnnError, match=r"x/a\.jpg: p\.jsonl has no proposals"):
        merged("data", write_lines("p.jsonl", lines[:2]))
    with pytest.raises(FrcnnError, match="could be"):
        merged("data", write_lines("p.jsonl", lines[1:3]))


def test_a_namesake_in_another_split_is_not_joined(data):
    write_image("other/a.jpg", seed=9)
    write_lines("p.jsonl", [proposal_line("a", BOXES, folder="other")])
    assert "no image in common" in run("recall", "p.jsonl", data, status=1).stderr


def test_position_needs_the_right_count_and_sizes_must_agree(data):
    with pytest.raises(FrcnnError, match="for 2 images, but data has 3"):
        merged(data, write_pickle("p.pkl", [np.array(BOXES)] * 2))
    with pytest.raises(FrcnnError, match=r"proposal 1 \[0, 0, 500, 9\] lies outside"):
        merged(data, write_pickle("p.pkl", [np.array([[0, 0, 500, 9]])] * 3))
    with pytest.raises(FrcnnError, match="--ignore-exif in both"):
        merged(data, write_lines("p.jsonl", [proposal_line(stem, BOXES, size=(100, 200)) for stem in "abc"]))


def test_a_dataset_supplies_what_a_format_lacks(data):
    write_pickle("p.pkl", [np.array(BOXES)] * 3)
    assert "--dataset" in run("convert", "p.pkl", "--format", "jsonl", "-o", "proposals.jsonl", status=1).stderr
    run("convert", "p.pkl", "--format", "jsonl", "-o", "proposals.jsonl", "--dataset", data)
    line = read_lines()[1]
    assert (line["image"], line["id"], line["width"], line["boxes"]) == ("data/b.jpg", "b", 200, BOXES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "a", "boxes": [[1, 2, 3', "line 1"),
        ('{"id": "a", "boxes": [[1, 2, 3]]}', "line 1"),
        ('{"id": "a", "boxes": [[9, 2, 3, 4]]}', "proposal 1 [9.0, 2.0, 3.0, 4.0] is inverted"),
        ('{"id": "a", "boxes": [], "scores": [1]}', "need as many scores"),
        ('{"id": "a", "boxes": [], "meta": {"version": 2}}', "upgrade frcnn"),
    ],
)
def test_bad_lines(data, text, message):
    assert message in run("recall", write_text("p.jsonl", text), data, status=1).stderr
