import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frcnn_tools import Config, FrcnnError, Minibatches, get_minibatch, load_config, load_roidb, read_image
from frcnn_tools.boxes import iou
from frcnn_tools.minibatch.schedule import epoch_order
from helpers import labelled_folder, proposal_line, read_pickle, run, write_image, write_lines, write_pickle


def roi_config(**settings):
    return load_config(None, {"TRAIN": {"HAS_RPN": False, **settings}})


@pytest.fixture
def with_proposals(data):
    """Image b's cat is (20, 10, 119, 59). These overlap it by 0.8, 0.25 and 0."""
    boxes = [[20, 10, 99, 59], [20, 10, 44, 59], [150, 70, 190, 90]]
    return load_roidb(data, proposals=write_lines("p.jsonl", [proposal_line(stem, boxes) for stem in "abc"]))


def test_rpn_blobs_plain_and_mirrored(data):
    batches = Minibatches(load_roidb(data), shuffle=False)
    plain, mirrored = batches[0], batches[3]
    pixels = read_image("data/a.jpg").astype(np.float32) - np.float32(Config().pixel_means)
    np.testing.assert_allclose(plain["data"][0], cv2.resize(pixels, None, fx=5, fy=5), atol=1e-3)
    np.testing.assert_allclose(mirrored["data"], plain["data"][:, :, ::-1], atol=0.01)
    assert plain["gt_boxes"].tolist() == [[50, 100, 295, 345, 12], [500, 50, 895, 445, 8]]
    assert mirrored["gt_boxes"][0].tolist() == [700, 100, 945, 345, 12]
    assert (mirrored["gt_ishard"].tolist(), plain["im_info"].tolist(), plain["im_name"]) == (
        [0, 1],
        [[500, 1000, 5]],
        "a.jpg",
    )


def test_roi_blobs(with_proposals):
    config = roi_config(BBOX_INSIDE_WEIGHTS=[1, 1, 0.5, 0])
    blobs = get_minibatch(with_proposals[1:2], 21, config, np.random.RandomState(0))
    assert blobs["labels"].tolist() == [8, 8, 0]
    row = blobs["rois"].tolist().index([0, 100, 50, 495, 295])
    np.testing.assert_allclose(blobs["bbox_targets"][row, 32:36], [10 / 80 / 0.1, 0, np.log(1.25) / 0.2, 0], atol=1e-5)
    assert np.flatnonzero(blobs["bbox_outside_weights"][row]).tolist() == [32, 33, 34]
    assert not blobs["bbox_inside_weights"][2].any()
    assert set(get_minibatch(with_proposals[:2], 21, roi_config(BBOX_REG=False), np.random.RandomState(0))) == {
        "data",
        "rois",
        "labels",
        "im_info",
    }


def test_roi_mode_compares_each_proposal_only_with_nearby_objects(monkeypatch):
    pairs = []

    def counting_iou(first, second):
        pairs[-1] += len(first) * len(second)
        return iou(first, second)

    monkeypatch.setattr("frcnn_tools.boxes.iou", counting_iou)
    write_image("a.jpg", 1200, 1200)
    for side in (32, 100):
        corners = 12 * np.indices((side, side)).reshape(2, -1).T
        objects = np.hstack([corners, corners + 9])
        record = {
            "image": "a.jpg",
            "boxes": np.concatenate([objects, objects + np.array([1, 0, 1, 0])]),
            "gt_classes": np.repeat([1, 0], len(objects)),
        }
        pairs.append(0)
        blobs = Minibatches([record], roi_config(SCALES=[120]), num_classes=2)[0]
        # An object stays put, and a proposal moves back by a tenth of its width, which is one std.
        targets = blobs["bbox_targets"][:, 4:].round(4)
        assert {tuple(row) for row in np.abs(targets).tolist()} == {(0, 0, 0, 0), (1, 0, 0, 0)}
    assert pairs[1] < 15 * pairs[0]


def test_batch_k_draws_from_its_own_stream(with_proposals):
    config = roi_config(SCALES=[100, 150, 200], RANDOM_DOWNSAMPLE=True, BATCH_SIZE=8)
    found = Minibatches(with_proposals, config, shuffle=False, seed=5, epochs=2)[3]
    expected = get_minibatch(with_proposals[:2], 21, config, np.random.RandomState([5, 3]))
    assert all(np.array_equal(found[name], blob) for name, blob in expected.items())
    rng = np.random.RandomState([5, 3])
    heights = np.array([100, 150, 200])[rng.randint(0, 3, size=2)] * (0.6 + 0.4 * rng.rand(2))
    assert found["data"].shape[1] == round(heights.max())


def test_padding_is_zero_and_the_image_is_in_place():
    labelled_folder("data", {"a": [("dog", 1, 1, 50, 50)]})
    labelled_folder("data", {"b": [("dog", 1, 1, 50, 50)]}, (100, 150))
    roidb, config = load_roidb("data"), roi_config(SCALES=[130])
    both = Minibatches(roidb, config, shuffle=False)[0]["data"]
    assert both.shape == (2, 195, 260, 3)
    assert not both[0, 130:].any() and not both[1, :, 130:].any()
    assert np.array_equal(both[1, :, :130], get_minibatch(roidb[1:], 21, config, np.random.RandomState(0))["data"][0])


def test_measured_statistics_standardise_and_stay_finite(with_proposals):
    config = roi_config(BBOX_NORMALIZE_TARGETS_PRECOMPUTED=False, SCALES=[50])
    batches = list(Minibatches(with_proposals, config))
    cats = np.concatenate([blobs["bbox_targets"][blobs["labels"] == 8, 32:36] for blobs in batches])
    np.testing.assert_allclose([cats.mean(0), cats.std(0)], [[0, 0, 0, 0], [1, 0, 1, 0]], atol=1e-5)
    assert all(np.isfinite(blobs["bbox_targets"]).all() for blobs in batches)
    with pytest.raises(FrcnnError, match="whole roidb"):
        get_minibatch(with_proposals[:2], 21, config, np.random.RandomState(0))


def test_a_pickles_own_targets_stand_unless_a_target_setting_is_given():
    write_image("a.jpg")
    record = {
        "image": "a.jpg",
        "boxes": [[0, 0, 49, 49]],
        "gt_classes": [1],
        "max_overlaps": [1],
        "max_classes": [1],
        "bbox_targets": [[1, 2, 3, 4, 5]],
    }
    roidb = load_roidb(write_pickle("a.pkl", [record]))
    assert Minibatches(roidb, roi_config(), shuffle=False)[0]["bbox_targets"][:, 4:].tolist() == [
        [2, 3, 4, 5],
        [-2, 3, 4, 5],
    ]
    assert not Minibatches(roidb, roi_config(BBOX_THRESH=0.5))[0]["bbox_targets"].any()
    assert get_minibatch([record], 2, roi_config(), np.random.RandomState(0))["bbox_targets"][0, 4] == 2


def test_every_entry_once_an_epoch_and_a_short_batch_keeps_its_quota(with_proposals):
    batches = Minibatches(with_proposals, roi_config(USE_FLIPPED=False, BATCH_SIZE=2, FG_FRACTION=1), epochs=6)
    epochs = [
        "".join(entry.id for index in (first, first + 1) for entry, _ in batches.plan(index)[1])
        for first in range(0, 12, 2)
    ]
    assert {"".join(sorted(epoch)) for epoch in epochs} == {"abc"}
    assert len(set(epochs)) > 1
    assert len(batches[1]["rois"]) == 1


@given(st.lists(st.booleans(), min_size=1), st.integers(2, 4))
def test_aspect_grouping(landscape, size):
    landscape = np.array(landscape)
    order = epoch_order(landscape, size, True, np.random.RandomState(0))
    assert sorted(order) == list(range(len(landscape)))
    assert sum(len(set(landscape[order[start : start + size]])) > 1 for start in range(0, len(order), size)) <= 1


def test_nothing_usable_is_an_error():
    with pytest.raises(FrcnnError, match="nothing to train on"):
        Minibatches(load_roidb(labelled_folder("data", {"a": [], "b": [("dog", 1, 1, 9, 9)]}))[:1])


def test_the_written_roidb_is_the_originals_cache(with_proposals):
    run("roidb", "data", "--proposals", "p.jsonl")
    record = read_pickle("roidb.pkl")[1]
    assert (record["gt_classes"].tolist(), record["flipped"], record["seg_areas"].tolist()) == (
        [8, 0, 0, 0],
        False,
        [5000, 0, 0, 0],
    )
    assert record["gt_overlaps"].shape == (4, 21)
    assert record["gt_overlaps"].toarray()[:, 8].tolist() == pytest.approx([1, 0.8, 0.25, 0])
