"""Small graphs with the inputs and outputs of YOLO and DETR exports. Each 8 x 8 cell is a box, scored by its red."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from frcnn_tools import FrcnnError, im_proposals, load_model, read_proposals
from frcnn_tools.proposals.formats.table import FORMATS
from helpers import read_lines, run, save_graph, write_xml

RED_SQUARE = [80, 16, 95, 31]

# Gives `centred` (1, 4, N) in pixels, and `classes` (1, 2, N), of which the second is red.
CELLS = """
    means = Conv<strides=[8, 8]>(x, mean)
    features = Relu(means)
    sides = Conv(features, none, eight)
    across = CumSum(sides, three)
    down = CumSum(sides, two)
    ends = Concat<axis=1>(across, down)
    middles = Sub(ends, four)
    box_maps = Concat<axis=1>(middles, sides, sides)
    centred = Reshape(box_maps, flat)
    class_maps = Conv(features, mix)
    classes = Reshape(class_maps, flat)
"""
YOLO_TABLES = {
    "v8": "y = Concat<axis=1>(centred, classes)",
    "v5": """
        objectness = ReduceMax<axes=[1]>(classes)
        shares = Div(classes, objectness)
        columns = Concat<axis=1>(centred, objectness, shares)
        y = Transpose<perm=[0, 2, 1]>(columns)
    """,
    # As in Ultralytics' own, the best pairs of a box and a class: a box may come twice.
    "end-to-end": """
        corners = MatMul(to_corners, centred)
        twice = Concat<axis=2>(corners, corners)
        paired = Reshape(classes, one_row)
        labels = Floor(paired)
        columns = Concat<axis=1>(twice, paired, labels)
        listed = Reshape(paired, one_list)
        best, order = TopK(listed, forty)
        chosen = Gather<axis=2>(columns, order)
        y = Transpose<perm=[0, 2, 1]>(chosen)
    """,
}
DETR = """
    last = ReduceMax<axes=[2]>(centred)
    far = MatMul(to_far_edges, last)
    shares = Div(centred, far)
    pred_boxes = Transpose<perm=[0, 2, 1]>(shares)
    columns = Transpose<perm=[0, 2, 1]>(classes)
    spread = MatMul(columns, to_logits)
    logits = Add(spread, bias)
"""
WEIGHTS = {
    "mean": np.eye(3)[:, :, None, None] * np.full((8, 8), 1 / 64),
    "none": np.zeros((1, 3, 1, 1)),
    "eight": [8],
    "four": 4,
    "mix": np.reshape([[0.001, 0, 0.1], [0.9, 0, 0]], (2, 3, 1, 1)),
    "to_corners": [[1, 0, -0.5, 0], [0, 1, 0, -0.5], [1, 0, 0.5, 0], [0, 1, 0, 0.5]],
    "to_far_edges": [[1, 0, 0.5, 0], [0, 1, 0, 0.5]] * 2,
}
INTEGERS = {"two": 2, "three": 3, "flat": [0, 0, -1], "one_row": [1, 1, -1], "one_list": [-1], "forty": [40]}


def detector(text, metadata=(), **floats):
    weights = {name: np.float32(values) for name, values in (WEIGHTS | floats).items()}
    weights |= {name: np.int64(values) for name, values in INTEGERS.items()}
    model = onnx.load(save_graph("m.onnx", text, **{name: np.asarray(values) for name, values in weights.items()}))
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.save(model, "m.onnx")
    return "m.onnx"


def yolo(kind="v8", size="64, 64", tail="", outputs="", **metadata):
    text = f"g (float[1, 3, {size}] x) => (float[1, a, b] y{outputs}) {{ {CELLS} {YOLO_TABLES.get(kind, '')} {tail} }}"
    return detector(text, {"imgsz": "[64, 64]", "stride": "32", **metadata})


def detr(size="H, W", bias=(0, 0, 3), more_inputs="", tail=""):
    """By default its last class is "no object"."""
    outputs = "float[1, n, 4] pred_boxes, float[1, n, 3] logits"
    text = f"g (float[1, 3, {size}] x{more_inputs}) => ({outputs}) {{ {CELLS} {DETR} {tail} }}"
    return detector(text, to_logits=[[1, 0, 0], [0, 3, 0]], bias=bias)


def picture(width=128, height=64):
    """A red square, and a blue one that would win if the channels were swapped."""
    image = np.full((height, width, 3), 8, np.uint8)
    image[16:32, 80:96], image[32:48, 16:32] = (0, 0, 255), (255, 0, 0)
    return image


@pytest.fixture(params=["yolo", "detr"])
def flags(request):
    """Of a detector that halves the picture, which is in a labelled folder."""
    Path("data").mkdir()
    cv2.imwrite("data/a.png", picture())
    write_xml("data/a.xml", [("square", *np.add(RED_SQUARE, 1))], (128, 64))
    return [yolo() if request.param == "yolo" else detr("32, 64"), "--preset", request.param]


@pytest.mark.parametrize("size", ["64, 64", "96, 64", "H, W"])
@pytest.mark.parametrize("kind", YOLO_TABLES)
def test_a_yolos_box_is_put_back_from_the_letterbox(kind, size):
    boxes, scores = im_proposals(load_model(yolo(kind, size), "yolo"), picture())
    assert (boxes[0].tolist(), scores[0]) == (RED_SQUARE, pytest.approx(0.9))
    # Cells in the grey padding score 0.4, and are no proposals.
    assert (scores[1:] < 0.11).all()
    assert len(np.unique(boxes, axis=0)) == len(boxes)


def test_a_yolo_suppresses_before_it_clips():
    # Clipped to the image, the second box would be a near copy of the first.
    rows = [[48, 32, 32, 32, 0.9], [79, 32, 96, 32, 0.8], *[[0.5, 0.5, 0, 0, 0]] * 6]
    path = detector("g (float[1, 3, 64, 64] x) => (float[1, 5, 8] y) { y = Identity(rows) }", rows=[np.transpose(rows)])
    boxes = im_proposals(load_model(path, "yolo"), picture(64, 64)).boxes
    assert boxes.tolist() == [[32, 16, 63, 47], [31, 16, 63, 47]]


def test_a_dynamic_yolo_is_padded_only_to_its_stride():
    net = load_model(yolo(size="H, W"), "yolo")
    pixels = net.feeds(picture(128, 48), (128, 48))[0]["x"][0]
    assert pixels.shape == (3, 32, 64)
    assert pixels[0, :, 0] * 255 == pytest.approx([114] * 4 + [8] * 24 + [114] * 4)


@pytest.mark.parametrize("metadata", [{}, {"names": "{0: 'blue', 1: \"it's red\"}"}])
def test_mask_coefficients_are_no_classes(metadata):
    tail = "large = Mul(centred, four)\n y = Concat<axis=1>(centred, classes, large)\n masks = Identity(box_maps)"
    path = yolo(None, tail=tail, outputs=", float[1, 4, h, w] masks", **metadata)
    boxes, scores = im_proposals(load_model(path, "yolo"), picture())
    assert (boxes[0].tolist(), scores[0]) == (RED_SQUARE, pytest.approx(0.9))


@pytest.mark.parametrize(("metadata", "cause"), [({"task": "obb"}, "rotated"), ({"head": "RTDETRDecoder"}, "RT-DETR")])
def test_other_ultralytics_models_are_refused(metadata, cause):
    with pytest.raises(FrcnnError, match=cause):
        load_model(yolo(**metadata), "yolo")


def test_a_yolo_of_one_size_refuses_another():
    with pytest.raises(FrcnnError, match="only images of 64 x 64"):
        load_model(yolo(), "yolo", {"TEST.SCALES": 128})


RED = 0.9 * (1 - 0.485) / 0.229  # with ImageNet's mean and deviation


@pytest.mark.parametrize("more_inputs", ["", ", int64[1, 64, 64] pixel_mask", ", int64[1, H, W] pixel_mask"])
def test_a_detrs_score_leaves_out_no_object(more_inputs):
    net = load_model(detr(more_inputs=more_inputs), "detr", {"TEST.SCALES": 64})
    boxes, scores = im_proposals(net, picture(), 5)
    odds = np.exp([RED / 900, 3 * RED, 3])
    assert scores[:4] == pytest.approx(odds[1] / odds.sum(), abs=0.001) and scores[4] < 0.1
    assert [*boxes[:4, :2].min(0), *boxes[:4, 2:].max(0)] == pytest.approx(RED_SQUARE, abs=0.01)


def test_a_real_time_detr_is_stretched_and_scores_each_class_alone():
    sampling = "grid = Conv(features, mix)\n points = Transpose<perm=[0, 2, 3, 1]>(grid)\n z = GridSample(x, points)"
    net = load_model(detr(bias=(-4, -1, -4), tail=sampling), "detr")
    assert net.feeds(picture(), (128, 64))[0]["x"].shape == (1, 3, 640, 640)
    boxes, scores = im_proposals(net, picture(), 1)
    assert scores[0] == pytest.approx(1 / (1 + np.exp(1 - 3 * 0.9)))
    assert (boxes[0, :2] >= RED_SQUARE[:2]).all() and (boxes[0, 2:] <= RED_SQUARE[2:]).all()


def test_every_error_names_the_preset(flags):
    path, advice = flags[0], f"--preset {flags[2]}"
    assert advice in run("model", "info", path).stdout
    for command, status in (
        (["propose", "data", "--model", path], 1),
        (["propose", "data", "--model", path, "--preset", "torchvision"], 1),
        (["propose", "data", "--model", path, "--preset", "detr" if flags[2] == "yolo" else "yolo"], 1),
        (["check", "data", "--audit", "--model", path], 1),
        (["model", "quantize", path, "data"], 1),
        (["model", "import", path], 2),
        (["model", "import", path, "--preset", "torchvision"], 2),
    ):
        assert f"give {advice}" in run(*command, status=status).stderr


def test_an_imported_detector_needs_no_preset_and_audits(flags):
    run("model", "import", *flags)
    run("propose", "data", "--model", "m-rpn.onnx")
    assert read_lines()[0]["boxes"][0] == RED_SQUARE
    for model in (["m-rpn.onnx"], flags):
        report = json.loads(run("check", "data", "--audit", "--model", *model, "--json").stdout)
        assert "suspects" in report and "weak-audit" not in str(report)


def test_tiles_find_a_small_square_once(flags):
    cv2.imwrite("large.png", picture(512, 64))
    run("propose", "large.png", "--model", *flags, "--tile", 128)
    assert read_lines()[0]["boxes"][0] == RED_SQUARE and read_lines()[0]["boxes"].count(RED_SQUARE) == 1


def test_quantize(flags):
    report = run("model", "quantize", flags[0], "data", *flags[1:]).stdout
    assert float(re.search(r"finds ([\d.]+)%", report)[1]) > 99
    assert "QLinearConv" in {node.op_type for node in onnx.load("m-int8.onnx").graph.node}
    assert im_proposals(load_model("m-int8.onnx"), picture(), 1).boxes[0] == pytest.approx(RED_SQUARE, abs=0.01)


def test_every_format(flags):
    Path("data/a.png").rename("data/1.png")
    for name, format in FORMATS.items():
        run("propose", "data/1.png", "--model", *flags, "--format", name, "-o", output := name + format.suffix)
        assert next(iter(read_proposals(output))).load().boxes[0] == pytest.approx(RED_SQUARE, abs=0.01)
