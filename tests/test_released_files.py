"""What earlier releases wrote still opens. Each folder of `released` holds one release's output for the same data."""

import shutil

import pytest

from frcnn_tools import load_roidb, read_proposals
from helpers import ROOT

each_release = pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/released").iterdir()), ids=lambda path: path.name
)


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
