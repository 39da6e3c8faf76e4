import numpy as np
import pytest

from frcnn_tools import Entry, FrcnnError, Minibatches, get_minibatch, load_roidb, write_minibatches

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
        {"num_classes": 3},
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
        ([1], "entry 0: it is of type int"),
        ([Entry("a", "data/a.jpg", [[0, 0, 9, 9]], [1], [False])], "are not arrays"),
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


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"boxes": [[0, 0, np.nan, 9]]}, {}, "entry 0: box 1 .* not finite"),
        ({"boxes": [[50, 50, 9, 9]]}, {"anchor_targets": True}, "entry 0: box 1 .* inverted"),
        ({"dontcare_areas": [[50, 50, 9, 9]]}, {}, "don't-care area 1"),
        ({"gt_classes": [2]}, {}, "num_classes.* from 3"),
        ({}, {"normalization": 3}, "normalization is"),
    ],
)
def test_one_batch_of_bad_input(data, change, options, message):
    record = {"image": "data/a.jpg", "boxes": [[0, 0, 9, 9]], "gt_classes": [1]}
    with pytest.raises(FrcnnError, match=message):
        get_minibatch([record | change], 2, None, np.random.RandomState(0), **options)


@pytest.mark.parametrize("options", [{"output": 5}, {"shard": "0/2"}, {"shard": (2, 2)}, {"shard": (0.5, 2)}], ids=str)
def test_bad_options_of_a_dump(data, options):
    with pytest.raises(FrcnnError, match=next(iter(options))):
        write_minibatches(Minibatches(load_roidb(data)), **options)
