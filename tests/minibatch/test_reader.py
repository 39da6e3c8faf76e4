import os
import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from frcnn_tools import FrcnnError, MinibatchDump, Minibatches, load_roidb, read_image, write_minibatches
from helpers import ROOT, labelled_folder, run, write_xml


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0), ("float16", 0.07), ("uint8", 1)])
def test_every_dump_reads_as_the_float_blobs(layout, dtype, tolerance):
    labelled_folder("data", {"a": [("dog", 1, 1, 50, 50)]})
    roidb = load_roidb(labelled_folder("data", {"b": [("dog", 1, 1, 50, 50)]}, (100, 150)))
    config, options = {"TRAIN.HAS_RPN": False, "TRAIN.SCALES": 130}, {"layout": layout, "shuffle": False}
    write_minibatches(Minibatches(roidb, config, dtype=dtype, **options))
    dump = MinibatchDump("minibatches")
    assert (len(dump), dump.classes, dump.config.scales) == (2, roidb.classes, (130,))
    for found, expected in zip(dump, Minibatches(roidb, config, **options), strict=True):
        data = expected.pop("data")
        np.testing.assert_allclose(found["data"], data, atol=tolerance, rtol=0, strict=True)
        assert not found.pop("data")[data == 0].any()
        np.testing.assert_equal(found, expected)
        np.testing.assert_allclose(found["im_info"], [[130, 260, 1.3], [195, 130, 1.3]])


def test_uint8_holds_the_resized_pixels_and_the_manifest_the_means(data):
    run("minibatch", data, "--dtype", "uint8", "--no-shuffle", "--count", 1, "--set", "PIXEL_MEANS=1,2,3")
    expected = cv2.resize(read_image("data/a.jpg"), None, fx=5, fy=5)[None]
    np.testing.assert_array_equal(np.load("minibatches/000000.npz")["data"], expected, strict=True)
    assert '"means_to_subtract":[1.0,2.0,3.0]' in Path("minibatches/manifest.json").read_text()


def test_a_dump_of_0_3_0():
    dump = MinibatchDump(ROOT / "tests/released/0.3.0/dump")
    assert [blobs["im_name"] for blobs in dump] == ["a.jpg", "b.jpg"]
    np.testing.assert_equal(dump[-1], dict(np.load(dump.folder / "000001.npz")))


def test_an_roi_dump_of_0_3_0():
    folder = ROOT / "tests/released/0.3.0/roi-dump"
    (blobs,) = MinibatchDump(folder)
    np.testing.assert_equal(blobs, dict(np.load(folder / "000000.npz")))
    assert (blobs["data"].shape, blobs["data"].dtype, sorted(blobs["labels"])) == (
        (2, 3, 30, 40),
        np.float32,
        [8, 8, 12],
    )
    assert "showing 2 of 2 images" in run("visualize", folder).stderr


def test_the_manual(data, documented, require):
    require(find_spec("torch"), "PyTorch is not installed: pip install '.[torch]'")
    data.rename("labelled")
    assert len(documented("docs/minibatches.md")["positives"])


def test_what_cannot_be_read(data):
    with pytest.raises(FrcnnError, match="not a folder that"):
        MinibatchDump(data)
    run("minibatch", data, "--set", "TRAIN.SCALES=50", "--shard", "0/2")
    with pytest.raises(FrcnnError, match="unfinished"):
        MinibatchDump("minibatches")
    run("minibatch", data, "--set", "TRAIN.SCALES=50", "--shard", "1/2")
    dump = MinibatchDump("minibatches")
    with pytest.raises(IndexError):
        dump[6]
    with pytest.raises(FrcnnError, match="--anchor-targets"):
        dump.anchors(1, 1)
    os.truncate("minibatches/000000.npz", 5000)
    with pytest.raises(FrcnnError, match=r"000000\.npz is damaged.*--resume"):
        dump[0]


def test_the_example_learns_from_a_dump_alone(require, monkeypatch, capsys):
    require(find_spec("torch"), "PyTorch is not installed: pip install '.[torch]'")
    rng = np.random.default_rng(0)
    for number in range(40):
        image, (x, y), (width, height) = (
            np.zeros((160, 160, 3), np.uint8),
            rng.integers(5, 120, 2),
            rng.integers(20, 36, 2),
        )
        image[y : y + height, x : x + width] = 255
        write_xml(f"data/{number}.xml", [("dog", x + 1, y + 1, x + width, y + height)], (160, 160))
        cv2.imwrite(f"data/{number}.png", image)
    settings = ["--set", "TRAIN.SCALES=160", "--set", "ANCHOR_SIZES=20,32", "--set", "TRAIN.RPN_BATCHSIZE=32"]
    run("minibatch", "data", "--anchor-targets", "--dtype", "uint8", *settings)
    os.rename("data", "gone")
    monkeypatch.setattr("sys.argv", ["train_rpn.py", "--epochs", "3"])
    runpy.run_path(str(ROOT / "examples/train_rpn.py"), run_name="__main__")
    before, *_, after = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert after >= max(80, before + 25)
