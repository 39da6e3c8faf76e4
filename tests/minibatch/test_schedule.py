import numpy as np
import pytest

from frcnn_tools import FrcnnError, Minibatches, get_minibatch, load_roidb

ROI = {"TRAIN.HAS_RPN": False, "TRAIN.SCALES": 50}


def test_a_slice_keeps_its_datasets_classes(data):
    batches = Minibatches(load_roidb(data)[:2], ROI)
    assert (len(batches), batches[0]["bbox_targets"].shape[1]) == (2, 84)


def test_a_plain_list(data):
    entries = [entry for entry in load_roidb(data) if entry.id != "a"]
    assert [blobs["im_name"] for blobs in Minibatches(entries, shuffle=False, count=2)] == ["b.jpg", "c.jpg"]
    assert Minibatches(entries, ROI, num_classes=21)[0]["bbox_targets"].shape[1] == 84
    with pytest.raises(FrcnnError, match="needs num_classes"):
        Minibatches(entries, ROI)


@pytest.mark.parametrize(
    "options",
    [
        {"seed": -1},
        {"seed": 2**32},
        {"seed": 0.5},
        {"epochs": -1},
        {"count": "3"},
        {"workers": 0},
        {"layout": "NCHW"},
        {"dtype": "int8"},
        {"config": 5},
        {"config": {"TRAIN.SCALES": "big"}},
    ],
    ids=str,
)
def test_bad_options(data, options):
    with pytest.raises(FrcnnError, match=r"(?i)" + next(iter(options)) + "|SCALES"):
        Minibatches(load_roidb(data), **options)


@pytest.mark.parametrize(
    ("roidb", "message"),
    [
        ("data", "load_roidb"),
        ([], "nothing to train on"),
        ([1], "entry 0 is of type int"),
        ([{"boxes": []}], "entry 0 has no 'gt_classes'"),
        ([{"image": "data/a.jpg", "boxes": [[0, 0, np.nan, 9]], "gt_classes": [1]}], "finite"),
    ],
)
def test_bad_entries(data, roidb, message):
    with pytest.raises(FrcnnError, match=message):
        Minibatches(roidb)


def test_bad_calls(data):
    roidb = load_roidb(data)
    with pytest.raises(FrcnnError, match="RandomState"):
        get_minibatch(roidb[:1], 21, None, np.random.default_rng())
    with pytest.raises(FrcnnError, match="no batch 6"):
        Minibatches(roidb)[6]
