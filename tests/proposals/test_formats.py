import json
import os
import pickle
import shutil
import sys
import time
import tracemalloc
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from frcnn_tools import FrcnnError, imdb_proposals, load_model, load_roidb, read_proposals
from frcnn_tools.boxes import as_boxes
from frcnn_tools.files import mat
from frcnn_tools.proposals.formats import json_list
from frcnn_tools.proposals.formats.numbers import boxes_json, short_floats
from frcnn_tools.proposals.formats.table import FORMATS
from frcnn_tools.proposals.record import ProposalRecord
from frcnn_tools.proposals.write import write_proposals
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


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(images=st.lists(st.lists(st.tuples(box, st.integers(0, 8)), max_size=4), min_size=1, max_size=3))
def test_round_trip(format, images):
    pairs = [
        (as_boxes([box for box, _ in rows]), np.float32(sorted(score / 8 for _, score in rows)[::-1]))
        for rows in images
    ]
    records = [
        ProposalRecord(lambda pair=pair: pair, index, os.path.abspath(f"{index}.jpg"), 300, 300)
        for index, pair in enumerate(pairs)
    ]
    write_proposals(records, "file", format, force=True)
    expected = [pair for pair in pairs if len(pair[0]) or format != "coco"]
    for record, (boxes, scores) in zip(read_proposals("file"), expected, strict=True):
        assert record.load()[0].tolist() == boxes.tolist()
        if not FORMATS[format].by_position:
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


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "p holds no proposals"), ("class,xmin\ncat,1\n", "not a proposals file; the formats are")],
)
def test_a_file_without_proposals_is_not_converted(text, message):
    assert message in run("convert", write_text("p", text), "-o", "out.mat", status=1).stderr
    assert os.listdir() == ["p"]


@given(arrays(np.float32, st.tuples(st.integers(0, 3), st.just(4)), elements=st.floats(0, 2.0**28, width=32)))
def test_boxes_are_written_to_two_decimals(boxes):
    assert json.loads(boxes_json(boxes)) == boxes.astype(np.float64).round(2).tolist()


@given(arrays(np.float32, st.integers(0, 5), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_scores_are_written_exactly(scores):
    assert np.float32(short_floats(scores)).tolist() == scores.tolist()
    assert short_floats(np.float32([0.9, 0.0003, 1, 0])) == [0.9, 0.0003, 1, 0]


def cells(*matrices):
    array = np.empty(len(matrices), object)
    array[:] = [np.array(matrix) for matrix in matrices]
    return array


def test_unsorted_scores_are_ranked():
    boxes, scores = np.float32([[0, 0, 9, 9], [1, 0, 9, 9], [2, 0, 9, 9], [3, 0, 9, 9]]), np.float32([1, 5, 9, 5]) / 10
    table = np.column_stack([boxes, scores])
    scipy.io.savemat("five.mat", {"boxes": cells(table[:, [1, 0, 3, 2, 4]] + [1, 1, 1, 1, 0])})
    for path in (
        write_lines("p.jsonl", [proposal_line("a", boxes.tolist(), scores.tolist())]),
        write_pickle("detectron.pkl", {"boxes": [boxes], "scores": [scores[:, None]], "ids": [1]}),
        write_pickle("mmdet.pkl", {"x/a.jpg": {"bboxes": boxes, "scores": scores}}),
        write_pickle("five.pkl", [table]),
        "five.mat",
    ):
        run("convert", path, "--top", 3, "--format", "py-faster-rcnn", "-o", "out", "--force")
        assert read_pickle("out")[0][:, 0].tolist() == [2, 1, 3], path


@pytest.mark.parametrize("names", [cells("c", "a", "b"), ["c", "a", "b"], ["x/c.jpg", "a.jpg", "b.jpg"]])
def test_a_mat_files_images_decide(data, names):
    scipy.io.savemat("p.mat", {"boxes": cells(*([[1, x, 50, 50]] for x in (3, 1, 2))), "images": names})
    assert merged(data, "p.mat") == {"a": 0, "b": 1, "c": 2}
    scipy.io.savemat("p.mat", {"boxes": cells(BOXES), "images": names})
    with pytest.raises(FrcnnError, match="names 3 images, but `boxes` has 1"):
        merged(data, "p.mat")


@pytest.mark.parametrize("compressed", [False, True])
def test_mat_cells_of_every_type(compressed):
    whole = [np.array([[1, 2, 3, 4]], dtype) for dtype in ("u1", "i2", "u4", "i8", "f4", "f8")]
    matrices = cells(*whole, [], [[1, 1.5, 70_000, 4]] * 2)
    scipy.io.savemat("p.mat", {"a": {"b": "c"}, "boxes": matrices[:, None], "z": 1}, do_compression=compressed)
    found = [record.load().boxes.tolist() for record in read_proposals("p.mat")]
    assert found == [*[[[1, 0, 3, 2]]] * 6, [], [[0.5, 0, 3, 69_999]] * 2]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_mat_file_that_was_cut_is_refused(compressed):
    scipy.io.savemat("p.mat", {"boxes": cells(BOXES, [], BOXES)}, do_compression=compressed)
    content = Path("p.mat").read_bytes()
    for length in range(6, len(content)):
        Path("p.mat").write_bytes(content[:length])
        with pytest.raises(FrcnnError, match="expected a MAT-file"):
            list(read_proposals("p.mat"))


@pytest.mark.parametrize(
    ("boxes", "message"), [(np.ones((2, 4)), "no cell array"), (cells("a", BOXES), "real numbers")]
)
def test_a_mat_file_of_something_else(boxes, message):
    scipy.io.savemat("p.mat", {"boxes": boxes})
    with pytest.raises(FrcnnError, match=message):
        list(read_proposals("p.mat"))


def test_a_mat_file_stays_within_matlabs_limit(monkeypatch):
    assert mat.MAX_BYTES < 2**31
    monkeypatch.setattr(mat, "MAX_BYTES", 100)
    with pytest.raises(FrcnnError, match="2 GiB"):
        write_proposals([BOXES], "p.mat")
    assert not os.listdir()


def test_wetectron_goes_by_number(data):
    content = read_pickle(convert("wetectron"))
    assert (content["indexes"], content["boxes"][1].tolist()) == ([1, 2], BOXES)
    labelled_folder("voc", {stem: [("dog", 1, 1, 9, 9)] for stem in ("000005", "2008_000007")})
    write_pickle(
        "w.pkl", {"boxes": [np.uint16([[x, 0, 50, 50]]) for x in (7, 5)], "indexes": np.array([2008000007, 5])}
    )
    assert merged("voc", "w.pkl") == {"000005": 5, "2008_000007": 7}
    messages = run("propose", data, "--format", "wetectron", status=1).stderr
    assert "has the id 'a'" in messages and "im_proposals" not in messages


def test_mmdetections_own_dump(data, monkeypatch):
    kind = type("InstanceData", (), {"__module__": "mmengine"})
    monkeypatch.setitem(sys.modules, "mmengine", ModuleType("mmengine"))
    sys.modules["mmengine"].InstanceData = kind
    content = {f"data/{stem}.jpg": kind() for stem in "abc"}
    for x, item in enumerate(content.values()):
        vars(item).update(_data_fields={"bboxes", "scores"}, bboxes=np.float32([[x, 0, 9, 9]]), scores=np.ones(1))
    assert merged(data, write_pickle("p.pkl", content, 2)) == {"a": 0, "b": 1, "c": 2}


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("container", [list, np.array, lambda items: cells(*items), np.asfortranarray])
def test_pickles_of_every_protocol(protocol, container):
    write_pickle("p.pkl", container([np.array(BOXES, ">u2")] * 3), protocol)
    assert [record.load().boxes.tolist() for record in read_proposals("p.pkl")] == [BOXES] * 3


def test_coco_results_are_cut_only_between_results(monkeypatch):
    monkeypatch.setattr(json_list, "_PART_BYTES", 16)
    extra = {"note": "}, {", "parts": [{}, {}]}
    results = [{"image_id": x % 2, "bbox": [x, 0, 5, 5], "score": x / 40, **extra} for x in range(40)]
    found = read_proposals(write_text("p.json", "\ufeff" + json.dumps(results, indent=1)))
    assert [record.load().boxes[:, 0].tolist() for record in found] == [[*range(38, -1, -2)], [*range(39, 0, -2)]]
    with pytest.raises(FrcnnError, match="truncated"):
        read_proposals(write_text("p.json", json.dumps(results)[:-1]))


@pytest.mark.parametrize("kind", ["coco", "mat", "compressed mat", "detectron", 2, 4, 5])
def test_other_tools_files_take_less_than_twice_their_size(kind):
    rng = np.random.default_rng(0)
    images = [np.sort(rng.integers(0, 500, (1000, 4))).astype(np.float32) for _ in range(50)]
    if isinstance(kind, int):
        Path("file").write_bytes(pickle.dumps(images, kind))
    elif kind == "compressed mat":
        matrices = cells(*(boxes.astype(float) for boxes in images * 4), [])
        scipy.io.savemat("file", {"boxes": matrices}, appendmat=False, do_compression=True)
    else:
        write_proposals([ProposalRecord(lambda b=b: (b, None), id) for id, b in enumerate(images)], "file", kind)
    tracemalloc.start()
    count = sum(len(record.load().boxes) for record in list(read_proposals("file")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count >= 50_000 and peak < 1.5 * os.path.getsize("file")


def test_the_library_writes_what_the_command_does(data):
    run("propose", data, "--top", 5)
    roidb = load_roidb(data)
    found = list(imdb_proposals(load_model(), roidb, top=5))
    expected = [{key: line[key] for key in ("image", "id", "width", "boxes", "scores")} for line in read_lines()]
    for images in (roidb, [entry.image for entry in roidb]):
        assert write_proposals(found, "own.jsonl", images=images, force=True) == 3
        assert [{key: line[key] for key in expected[0]} for line in read_lines("own.jsonl")] == expected
    for arguments, message in [({}, "give images="), ({"images": roidb[:2]}, "differ in length")]:
        with pytest.raises(FrcnnError, match=message):
            write_proposals(found, "new.jsonl", **arguments)


@pytest.mark.parametrize("format", ["jsonl", "coco", "detectron"])
def test_a_line_without_a_path_is_not_given_one(format):
    write_text("p.jsonl", '{"width": 9, "height": 9, "boxes": []}')
    assert "--dataset" in run("convert", "p.jsonl", "--format", format, "-o", "out", status=1).stderr


@pytest.mark.parametrize("suffix", ["jpg", "bmp"])
def test_proposals_join_only_the_pixels_they_were_made_from(data, suffix):
    os.remove("data/b.jpg")
    write_image(f"data/b.{suffix}")
    run("propose", data, "--top", 3)
    shutil.copytree(data, "copy")
    assert run("recall", "proposals.jsonl", "copy").stdout == run("recall", "proposals.jsonl", data).stdout
    edited = bytearray(Path(f"data/b.{suffix}").read_bytes())
    edited[len(edited) // 2] ^= 1
    Path(f"data/b.{suffix}").write_bytes(edited)
    for command in (
        ["recall", "proposals.jsonl", data],
        ["roidb", data, "--proposals", "proposals.jsonl"],
        ["convert", "proposals.jsonl", "-o", "p.mat", "--dataset", data],
    ):
        assert f"b.{suffix}: it is not the file that its proposals were made from" in run(*command, status=1).stderr


def test_a_photo_that_was_turned_in_place_is_noticed_through_a_newer_file(data):
    length = write_image("data/b.jpg", orientation=1).stat().st_size
    run("propose", data, "--top", 3)
    assert write_image("data/b.jpg", orientation=3).stat().st_size == length
    os.utime("proposals.jsonl", (later := time.time() + 60, later))
    assert "b.jpg: it is not the file" in run("recall", "proposals.jsonl", data, status=1).stderr


def test_another_exif_choice_matters_only_for_a_turned_image(data):
    run("propose", data, "--top", 3, "--ignore-exif")
    run("recall", "proposals.jsonl", data)
    write_image("data/b.jpg", orientation=3)
    run("propose", data, "--top", 3, "--ignore-exif", "--resume")
    assert "b.jpg: its EXIF data turns it" in run("recall", "proposals.jsonl", data, status=1).stderr
    run("recall", "proposals.jsonl", data, "--ignore-exif")
