import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from frcnn_tools import Entry, FrcnnError, Proposals, evaluate_recall, load_roidb
from frcnn_tools.boxes import as_boxes, from_xywh, iou
from frcnn_tools.proposals.recall import match_objects
from helpers import proposal_line, run, write_lines


def by_definition(objects, proposals):
    left, ious, chosen = iou(objects, proposals), [0.0] * len(objects), [-1] * len(objects)
    while left.size and left.max() > 0:
        row, column = np.unravel_index(left.argmax(), left.shape)
        ious[row], chosen[row] = left[row, column], column
        left[row] = left[:, column] = -1
    return ious, chosen


BOXES = arrays(np.float32, st.tuples(st.integers(0, 5), st.just(4)), elements=st.integers(1, 4)).map(from_xywh)


@given(BOXES, BOXES)
def test_matching_follows_the_definition(objects, proposals):
    assert tuple(column.tolist() for column in match_objects(objects, proposals)) == by_definition(objects, proposals)


def test_crowded_image_is_matched_in_little_memory():
    rng = np.random.default_rng(0)
    objects, proposals = (from_xywh(rng.uniform(20, (900, 900, 60, 60), (count, 4))) for count in (200, 20_000))
    entry = Entry("a", None, objects, np.ones(200, np.int32), np.zeros(200, bool))
    tracemalloc.start()
    figures = evaluate_recall([proposals], [entry], [1000, 20_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 20_000 * 8 / 5
    assert figures[1000]["recall"][0] == np.mean(np.array(by_definition(objects, proposals[:1000])[0]) >= 0.5) > 0


def test_library_takes_arrays_lists_and_pairs(data):
    roidb = load_roidb(data)
    lists = [[[10, 20, 59, 69]], ((20, 10, 89, 59), (0, 0, 5, 5)), []]
    figures = evaluate_recall(lists, roidb, [2], by_class=True)
    assert {name: row["ar"] for name, row in figures[2]["classes"].items()} == {"cat": 0.5, "dog": 1, "person": 0}
    pairs = (Proposals(as_boxes(boxes), np.ones(len(boxes))) for boxes in lists)
    assert evaluate_recall(pairs, roidb[:], [2], by_class=True, classes=roidb.classes) == figures


def test_library_ranks_by_the_scores(data):
    pair = ([[0, 0, 5, 5], [10, 20, 59, 69]], [0.1, 0.9])
    assert evaluate_recall([pair], load_roidb(data)[:1], [1])[1]["ar"] == 1


@pytest.mark.parametrize(
    ("boxes", "tops", "message"),
    [
        ([np.zeros((4, 5))] * 3, [1], r"a.jpg.*shape \(4, 5\)"),
        ([[[0, 0, np.nan, 1]]] * 3, [1], "not finite"),
        ([[]] * 2, [1], "for 2 images, but the roidb has 3"),
        ([[]] * 4, [1], "more than"),
        ([[]] * 3, [0], "tops"),
        ("p.jsonl", [1], "measure_recall"),
    ],
)
def test_library_refuses_bad_input(data, boxes, tops, message):
    with pytest.raises(FrcnnError, match=message):
        evaluate_recall(boxes, load_roidb(data), tops)


@pytest.fixture
def proposals():
    """The dog at IoU 0.6 and then exactly, the easy cat at exactly 0.7, and nothing for the person."""
    return write_lines(
        "p.jsonl", [proposal_line("a", [[10, 20, 39, 69], [10, 20, 59, 69]]), proposal_line("b", [[20, 10, 89, 59]])]
    )


def test_figures(data, proposals):
    result = run("recall", proposals, data, "--top", "1,2", "--json")
    figures = json.loads(result.stdout)
    assert [round(3 * value) for value in figures["1"]["recall"]] == [2, 2, 2, 1, 1, 0, 0, 0, 0, 0]
    assert [figures["2"][key] for key in ("objects", "ar", "ar_small", "ar_medium", "ar_large")] == [
        3,
        0.5,
        None,
        0.75,
        0,
    ]
    assert "no proposals for 1 image" in result.stderr
    assert run("recall", proposals, data, "--top", "2").stdout.splitlines()[2].split() == [
        "2",
        "50.0",
        "66.7",
        "66.7",
        "33.3",
        "-",
        "75.0",
        "0.0",
    ]


def test_by_class(data, proposals):
    rows = run("recall", proposals, data, "--top", "1,2", "--by-class").stdout.splitlines()[-3:]
    assert {row.split()[-1]: row.split()[:2] for row in rows} == {
        "cat": ["1", "50.0"],
        "dog": ["1", "100.0"],
        "person": ["1", "0.0"],
    }
    figures = json.loads(run("recall", proposals, data, "--top", "1,2", "--by-class", "--json").stdout)
    assert [figures[top]["classes"]["dog"]["ar"] for top in "12"] == [0.3, 1]


def test_an_annotation_of_no_image_is_named(data, proposals):
    rows = [{"id": 1, "image_id": image, "category_id": 1, "bbox": [10, 20, 50, 50]} for image in (1, None)]
    image = {"id": 1, "file_name": "data/a.jpg", "width": 200, "height": 100}
    write_lines("x.json", [{"images": [image], "annotations": rows, "categories": [{"id": 1, "name": "dog"}]}])
    result = run("recall", proposals, "x.json", "--json", status=1)
    assert "left out 1 bad annotation" in result.stderr and json.loads(result.stdout)["10"]["ar"] == 1


def test_plot_of_several_files(data, proposals):
    Path("_$x^$.jsonl").write_bytes(proposals.read_bytes())
    figures = json.loads(run("recall", proposals, "_$x^$.jsonl", data, "--json", "--plot", "plot.svg").stdout)
    assert list(figures["p.jsonl"]) == ["10", "100", "300"]
    assert "_$x^$.jsonl (AR@300 50.0)" in Path("plot.svg").read_text()
