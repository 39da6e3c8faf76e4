"""What earlier releases wrote still opens. Each folder of `released` holds one release's output for the same data."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import MinibatchDump, im_proposals, load_model, load_roidb, read_proposals
from frcnn_tools.minibatch.manifest import read_manifest
from frcnn_tools.rpn.description import parse_description
from helpers import ROOT, noise, read_lines, run

RELEASED = ROOT / "tests/released"
each_release = pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda path: path.name)


@each_release
def test_roidb(release, data):
    roidb = load_roidb(shutil.copy(release / "roidb.pkl", "."))
    assert [(entry.id, entry.boxes.tolist(), entry.hard.tolist()) for entry in roidb] == [
        ("a", [[10, 20, 59, 69], [100, 10, 179, 89]], [False, True]),
        ("b", [[20, 10, 119, 59]], [False]),
    ]
    assert [roidb.classes[number] for number in roidb[0].classes] == ["dog", "cat"]


@each_release
@pytest.mark.parametrize("suffix", ["jsonl", "mat", "pkl"])
def test_proposals(release, suffix):
    boxes = [record.load()[0].tolist() for record in read_proposals(release / f"proposals.{suffix}")]
    assert boxes == [[[10, 20, 59, 69], [0, 0, 4, 9]]] * 2


def test_dump():
    batches = sorted((RELEASED / "0.3.0/dump").glob("*.npz"))
    manifest = read_manifest(RELEASED / "0.3.0/dump/manifest.json")
    assert [batch.file for batch in manifest.batches] == [path.name for path in batches]
    assert manifest.annotations["../data/b.jpg"].boxes == [(20, 10, 119, 59)]
    assert "showing 2 of 2 images" in run("visualize", RELEASED / "0.3.0/dump").stderr


def test_dump_is_read_and_is_still_ours(data):
    folder = shutil.copytree(RELEASED / "0.3.0/dump", "dump")
    first, second = MinibatchDump(folder)
    assert np.array_equal(first["data"], np.load("dump/000000.npz")["data"])
    assert second["gt_boxes"].tolist() == [pytest.approx([4, 2, 23.8, 11.8, 8])]
    run("minibatch", data, "-o", folder, "--count", 1, "--force")
    assert [path.name for path in Path(folder).glob("*.npz")] == ["000000.npz"]


def test_gallery_is_still_ours(data):
    """Its pictures are no input, and a new gallery replaces them unasked."""
    folder = shutil.copytree(RELEASED / "0.3.0/gallery", "shown")
    run("propose", ".", "--top", 1)
    assert [line["id"] for line in read_lines()] == ["data/a", "data/b", "data/c"]
    run("visualize", data, "-o", folder)
    assert not Path(folder, "a.proposals.jpg").exists()


def test_model_description():
    description = parse_description((RELEASED / "0.3.0/description.json").read_bytes(), "0.3.0")
    assert (description.input.short_side, description.input.max_side, description.input.max_aspect) == (320, 960, 2.2)
    assert description.head.strides == (8, 16, 32, 0)
    assert description.selection.nms == ((0.7, 1.0), (0.8, 0.6), (0.93, 0.1))


def test_an_imported_model_gives_the_boxes_that_it_gave():
    boxes, scores = im_proposals(load_model(RELEASED / "0.3.0/model.onnx"), noise(200, 100), top=3)
    assert np.allclose(boxes, [[134.2, 79.24, 199, 99], [88.46, 0, 93.68, 10.35], [0, 72.5, 61.91, 99]], atol=0.05)
    assert scores == pytest.approx([0.9659, 0.9594, 0.9559], abs=1e-3)
