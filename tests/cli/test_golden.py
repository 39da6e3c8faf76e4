"""The originals' own outputs, matched through the CLI."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from helpers import matched_share, read_lines, run


@pytest.fixture
def golden(shared):
    return shared / "golden"


def naming(golden):
    return ["--image-list", golden / "ids.txt", "--images", golden.parent / "data/VOC2007/JPEGImages"]


def assert_blobs_match(expected_folder, nchw=False):
    files = sorted(expected_folder.glob("*.npz"))
    assert [file.name for file in sorted(Path("minibatches").glob("*.npz"))] == [file.name for file in files]
    for file in files:
        expected, found = dict(np.load(file)), dict(np.load(f"minibatches/{file.name}"))
        data = found.pop("data")
        data = data.transpose(0, 2, 3, 1) if nchw else data
        assert (data.shape, data.dtype) == (tuple(expected.pop("data_shape")), np.float32)
        np.testing.assert_allclose(data[:, ::29, ::29], expected.pop("data_sample"), atol=0.02, rtol=0)
        if "rois" in found:
            info = found.pop("im_info")
            assert (info.shape, tuple(info[:, :2].max(0))) == ((len(data), 3), data.shape[1:3])
        assert found.keys() == expected.keys()
        assert found.pop("im_name", None) == expected.pop("im_name", None)
        for name, blob in found.items():
            assert (blob.shape, blob.dtype) == (expected[name].shape, np.int32 if name == "gt_ishard" else np.float32)
            np.testing.assert_allclose(blob, expected[name], atol=0.001, rtol=0, err_msg=f"{file.name} {name}")


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("case", ["rpn", "roi"])
def test_prepared_roidb(golden, case, layout):
    run(
        "minibatch",
        golden / "prepared_roidb.pkl",
        "--cfg",
        golden / case / "config.yml",
        "--no-shuffle",
        "--layout",
        layout,
    )
    assert_blobs_match(golden / case, layout == "nchw")


@pytest.mark.parametrize(("layout", "dtype"), [("nhwc", "float32"), ("nchw", "uint8")])
def test_anchor_targets(golden, layout, dtype):
    flags = ["--cfg", golden / "rpn/config.yml", "--no-shuffle", "--layout", layout, "--dtype", dtype]
    run("minibatch", golden / "prepared_roidb.pkl", *flags, "--anchor-targets")
    files = sorted((golden / "anchor-targets").glob("*.npz"))
    assert len(files) == len(list(Path("minibatches").glob("*.npz"))) == 12
    for file in files:
        expected, found = np.load(file), np.load(f"minibatches/{file.name}")
        found = {name: found[name] if layout == "nhwc" else found[name].transpose(0, 2, 3, 1) for name in expected}
        # The expected targets were zeroed where they have no weight.
        targets = found.pop("rpn_bbox_targets") * (found["rpn_bbox_inside_weights"] > 0)
        np.testing.assert_allclose(targets, expected["rpn_bbox_targets"], atol=0.001, rtol=0, strict=True)
        for name, blob in found.items():
            np.testing.assert_array_equal(blob, expected[name], f"{file.name} {name}", strict=True)


@pytest.mark.parametrize("case", ["roi", "roi-multiscale"])
@pytest.mark.parametrize("route", ["cache", "voc", "roidb", "prepared"])
def test_ground_truth_with_proposals(golden, case, route):
    dataset = {"voc": golden.parent / "data/VOC2007", "prepared": golden / "prepared_roidb.pkl"}.get(
        route, golden / "gt_roidb.pkl"
    )
    source = [dataset, *naming(golden), "--proposals", golden / "proposals.pkl"]
    if route == "roidb":
        run("roidb", *source)
        source = ["roidb.pkl"]
    run("minibatch", *source, "--cfg", golden / case / "config.yml", "--seed", 3, "--no-shuffle")
    assert_blobs_match(golden / case)


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize("preset", ["py-faster-rcnn", "tffrcnn", "tf-faster-rcnn"])
def test_proposals(golden, preset, stamped):
    model, settings = golden / f"propose/{preset}.onnx", []
    if preset == "tf-faster-rcnn":
        # The same weights, with the channels put back in py-faster-rcnn's order.
        graph = onnx.load(golden / "propose/tffrcnn.onnx")
        gather = next(node for node in graph.graph.node if node.op_type == "Gather")
        gather.CopyFrom(onnx.helper.make_node("Identity", gather.input[:1], gather.output))
        onnx.save(graph, model := "tf.onnx")
        settings = ["--set", "TEST.RPN_MIN_SIZE=16"]
    chosen = ["--preset", preset, *settings]
    if stamped:
        run("model", "import", model, *chosen, "-o", "stamped.onnx")
        model, chosen = "stamped.onnx", []
    run("propose", golden / "gt_roidb.pkl", *naming(golden), "--model", model, *chosen)
    expected, lines = np.load(golden / "propose/expected.npz"), read_lines()
    assert [line["id"] for line in lines] == (golden / "ids.txt").read_text().split()
    for line in lines:
        boxes = expected[f"boxes_{line['id']}"].clip(0, [line["width"] - 1, line["height"] - 1] * 2)
        assert len(line["boxes"]) == 300
        assert matched_share(boxes, line["boxes"], 0.05) >= 0.99
        np.testing.assert_allclose(line["scores"], expected[f"scores_{line['id']}"], atol=0.001)


def test_recall(golden):
    found = json.loads(
        run("recall", golden / "proposals.pkl", golden / "gt_roidb.pkl", "--top", "10,100,1000", "--json").stdout
    )
    for top, expected in json.loads((golden / "recall.json").read_text()).items():
        for name, value in expected.items():
            assert found[top][name] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "preset"),
    [
        ("tffrcnn", "tf-faster-rcnn"),
        ("py-faster-rcnn", "detectron2-c4"),
        ("py-faster-rcnn", "tffrcnn"),
        ("py-faster-rcnn", "torchvision"),
    ],
)
def test_a_wrong_preset_is_an_error(golden, data, model, preset):
    message = run("propose", data, "--model", golden / f"propose/{model}.onnx", "--preset", preset, status=1).stderr
    assert "outputs:" in message
    assert "--preset takes py-faster-rcnn" in message
    assert sorted(path.name for path in Path().iterdir()) == ["data"]
