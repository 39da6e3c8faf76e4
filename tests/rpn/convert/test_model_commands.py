import json
import re

import numpy as np
import onnx
import pytest

from helpers import ROOT, read_lines, run, save_graph, write_image, write_xml

BACKBONE = """
    a = Conv<strides=[16, 16]>(x, stem)
    b = Relu(a)
    narrow = Conv(b, w4)
    wide = Conv(b, w16)
    c = Relu(narrow)
    d = Conv(c, back)
    e = Add(d, wide)
    f = Relu(e)
    s = Conv(f, scores)
    t = Conv(f, deltas)
"""


def toy(path, outputs, tail=""):
    """Its first block forks into 4 and 16 channels, as a ResNet's does, which must not pass for a head."""
    shapes = {
        "stem": (8, 3, 16, 16),
        "w4": (4, 8, 1, 1),
        "w16": (16, 8, 1, 1),
        "back": (16, 4, 1, 1),
        "scores": (15, 16, 1, 1),
        "deltas": (60, 16, 1, 1),
    }
    rng = np.random.default_rng(0)
    weights = {
        name: np.float32(rng.normal(0, 0.0005 if name == "stem" else 0.2, shape)) for name, shape in shapes.items()
    }
    return save_graph(path, f"g (float[1, 3, H, W] x) => ({outputs}) {{ {BACKBONE} {tail} }}", **weights)


@pytest.fixture
def head_graph():
    return toy("head.onnx", "float[1, 15, h, w] s, float[1, 60, h, w] t")


def test_cutting_gives_the_head_graphs_proposals(data, head_graph):
    toy("whole.onnx", "float[1, n] y, float[1, m] z", "p = Sigmoid(s)\n y = Flatten(p)\n z = Flatten(t)")
    run("model", "import", "whole.onnx", "--preset", "detectron2-c4")
    run("propose", data, "--model", "whole-rpn.onnx", "-o", "cut.jsonl")
    run("propose", data, "--model", head_graph, "--preset", "detectron2-c4")
    assert [line["boxes"] for line in read_lines("cut.jsonl")] == [line["boxes"] for line in read_lines()]


def test_info_shows_what_was_stamped(head_graph):
    assert "description: none" in run("model", "info", head_graph).stdout
    run("model", "import", head_graph, "--preset", "detectron2-c4", "--set", "ANCHOR_SIZES=8,16,32,64,128")
    info = json.loads(run("model", "info", "head-rpn.onnx", "--json").stdout)
    assert (info["inputs"], info["description"]["head"]["anchors"]["sizes"]) == (
        ["x float (1, 3, H, W)"],
        [[8, 16, 32, 64, 128]],
    )
    message = run(
        "model", "import", head_graph, "--preset", "detectron2-c4", "--set", "ANCHOR_RATIOS=1", "--force", status=1
    ).stderr
    assert "need 5 score and 20 delta channels, but level 0 has 15 and 60" in message


def int8_weights(path):
    tensors = (tensor for tensor in onnx.load(path).graph.initializer if tensor.data_type == onnx.TensorProto.INT8)
    return np.concatenate([onnx.numpy_helper.to_array(tensor).ravel() for tensor in tensors]).astype(int)


def test_quantize(data, head_graph):
    report = run("model", "quantize", head_graph, data, "--preset", "detectron2-c4", "--count", 2).stdout
    assert "speed-up" in report
    assert float(re.search(r"finds ([\d.]+)%", report)[1]) > 90
    # x86 without VNNI adds two products of a weight and an activation in 16 bits.
    assert 2 * 255 * np.abs(int8_weights("head-int8.onnx")).max() < 2**15
    assert "already" in run("model", "quantize", "head-int8.onnx", data, status=1).stderr


def test_quantize_replaces_no_annotation(head_graph):
    write_image("voc/JPEGImages/a.jpg")
    labels = write_xml("voc/Annotations/a.xml", [("dog", 11, 21, 60, 70)])
    command = ["model", "quantize", head_graph, "voc", "--preset", "detectron2-c4", "-o", labels, "--force"]
    assert "is an input" in run(*command, status=1).stderr


@pytest.mark.parametrize("name", ["fast", "default", "accurate"])
def test_bundled_models_cannot_saturate(name):
    path = ROOT / f"models/{name}.onnx"
    assert 2 * 255 * np.abs(int8_weights(path)).max() < 2**15
