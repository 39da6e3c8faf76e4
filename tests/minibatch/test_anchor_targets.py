import numpy as np
import pytest

from frcnn_tools import FrcnnError, Minibatches, load_config, load_roidb
from frcnn_tools.boxes import areas, encode, iou
from frcnn_tools.minibatch.anchor_grid import single_grid
from frcnn_tools.minibatch.anchor_targets import anchor_target_blobs


def batch(boxes, height=600, width=800, hard=(), dontcare=()):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return {
        "gt_boxes": np.column_stack([boxes, np.ones(len(boxes), np.float32)]),
        "gt_ishard": np.isin(np.arange(len(boxes)), hard).astype(np.int32),
        "dontcare_areas": np.array(dontcare, np.float32).reshape(-1, 4),
        "im_info": np.array([[height, width, 1]], np.float32),
    }


def targets_of(blobs, settings=None):
    return anchor_target_blobs(blobs, load_config(None, settings), np.random.RandomState(0))


def by_the_book(blobs, config, rng):
    """Labels and targets from the whole IoU matrix, step by step as docs/minibatches.md has them."""
    grid, (height, width, _) = single_grid(config), blobs["im_info"][0]
    every = grid.boxes(int(grid.cells(height)), int(grid.cells(width))).reshape(-1, 4).astype(float)
    inside = np.flatnonzero((every[:, :2] >= 0).all(1) & (every[:, 2] < width) & (every[:, 3] < height))
    anchors, boxes = every[inside], blobs["gt_boxes"][:, :4].astype(float)
    overlaps, labels = iou(anchors, boxes), np.full(len(anchors), -1)
    negative = overlaps.max(1) < config.rpn_negative_overlap
    labels[negative] = 0
    labels[((overlaps >= config.rpn_positive_overlap) | ((overlaps == overlaps.max(0)) & (overlaps > 0))).any(1)] = 1
    if config.rpn_clobber_positives:
        labels[negative] = 0
    ratios = iou(anchors, blobs["dontcare_areas"])
    shared = ratios * (areas(anchors)[:, None] + areas(blobs["dontcare_areas"])) / (1 + ratios)
    labels[shared.sum(1) / areas(anchors) > config.dontcare_area_intersection_hi] = -1
    for column in overlaps.T[blobs["gt_ishard"] > 0] if config.preclude_hard_samples else ():
        labels[column >= config.rpn_positive_overlap] = -1
        if column.any():
            labels[column.argmax()] = -1
    for label in (1, 0):
        room = config.rpn_batchsize * config.rpn_fg_fraction if label else config.rpn_batchsize - (labels == 1).sum()
        rows = np.flatnonzero(labels == label)
        if len(rows) > int(room):
            labels[rng.choice(rows, len(rows) - int(room), replace=False)] = -1
    all_labels, targets = np.full(len(every), -1), np.zeros(every.shape)
    all_labels[inside], targets[inside] = labels, encode(anchors, boxes[overlaps.argmax(1)])
    return all_labels, targets


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"TRAIN.RPN_CLOBBER_POSITIVES": True, "TRAIN.PRECLUDE_HARD_SAMPLES": False, "ANCHOR_SCALES": [2, 4.5]},
        {"TRAIN": {"RPN_BATCHSIZE": 30, "RPN_FG_FRACTION": 0.25, "RPN_POSITIVE_OVERLAP": 0.4}, "ANCHOR_SIZES": 70},
        {"ANCHOR_STRIDES": 8, "ANCHOR_SIZES": [5, 40], "ANCHOR_RATIOS": [1, 3], "ANCHOR_GRID_ROUNDING": "ceil"},
        {"TRAIN.RPN_NEGATIVE_OVERLAP": 0.05, "TRAIN.DONTCARE_AREA_INTERSECTION_HI": 0.11, "ANCHOR_SIZES": [32, 64]},
    ],
)
def test_against_the_whole_matrix(settings):
    config = load_config(None, settings)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        height, width = rng.integers(200, 420, 2)
        corners = np.sort(rng.uniform(0, [width - 1, height - 1], (9, 2, 2)), 1).reshape(-1, 4)
        corners[:3, 2:] = corners[:3, :2] + (corners[:3, 2:] - corners[:3, :2]) / 8
        corners = corners.round() if seed % 2 else corners
        blobs = batch(corners[:7], height, width, hard=[0, 5], dontcare=corners[7:] / 2 + 0.01)
        labels, targets = by_the_book(blobs, config, np.random.RandomState(0))
        found = targets_of(blobs, settings)
        np.testing.assert_array_equal(found["rpn_labels"].ravel(), labels)
        np.testing.assert_allclose(found["rpn_bbox_targets"].reshape(-1, 4), targets, atol=1e-5)


def test_a_crowded_image():
    corners = np.random.default_rng(0).integers(0, 560, (400, 2))
    blobs, settings = batch(np.hstack([corners, corners + 30]), hard=[399]), {"ANCHOR_SIZES": [24, 32, 48]}
    labels, targets = by_the_book(blobs, load_config(None, settings), np.random.RandomState(0))
    found = targets_of(blobs, settings)
    np.testing.assert_array_equal(found["rpn_labels"].ravel(), labels)
    np.testing.assert_allclose(found["rpn_bbox_targets"].reshape(-1, 4), targets, atol=1e-5)


def test_a_box_that_touches_no_inside_anchor_makes_no_positives():
    anchor = [120, 120, 247, 247]
    with_corner, alone = (targets_of(batch(boxes))["rpn_labels"] for boxes in ([anchor, [0, 0, 2, 2]], [anchor]))
    assert np.array_equal(with_corner, alone)
    assert alone[0, 11, 11, 3] == 1


@pytest.mark.parametrize(("height", "rows"), [(80, 5), (9, 0)])
def test_an_image_with_no_inside_anchor(height, rows):
    found = targets_of(batch([[0, 0, 50, 8]], height, 100), {"TRAIN.RPN_POSITIVE_WEIGHT": 0.5})
    assert found.pop("rpn_labels").tolist() == np.full((1, rows, 6, 9), -1).tolist()
    assert [(blob.shape, blob.any()) for blob in found.values()] == [((1, rows, 6, 36), False)] * 3


def test_an_image_with_no_objects_has_only_negatives():
    found = targets_of(batch([]))
    assert [(found["rpn_labels"] == label).sum() for label in (1, 0)] == [0, 256]
    assert not found["rpn_bbox_targets"].any()


def test_a_positive_weight_is_shared_among_the_positives():
    settings = {"TRAIN.RPN_POSITIVE_WEIGHT": 0.25, "TRAIN.RPN_BBOX_INSIDE_WEIGHTS": [2, 2, 1, 1]}
    found = targets_of(batch([[100, 100, 350, 350]]), settings)
    labels, weights = found["rpn_labels"].ravel(), found["rpn_bbox_outside_weights"].reshape(-1, 4)
    assert [weights[labels == label].sum() / 4 for label in (1, 0, -1)] == pytest.approx([0.25, 0.75, 0])
    assert found["rpn_bbox_inside_weights"].reshape(-1, 4).sum(0).tolist() == [
        weight * (labels == 1).sum() for weight in (2, 2, 1, 1)
    ]


@pytest.mark.parametrize(("rounding", "grid"), [("floor", (31, 62)), ("ceil", (32, 63))])
def test_the_grid_and_its_layout(data, rounding, grid):
    config = {"ANCHOR_GRID_ROUNDING": rounding}
    last, first = (
        Minibatches(load_roidb(data), config, anchor_targets=True, layout=name)[0] for name in ("nhwc", "nchw")
    )
    assert last["rpn_labels"].shape == (1, *grid, 9)
    assert np.array_equal(first["rpn_bbox_targets"], last["rpn_bbox_targets"].transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"TRAIN.HAS_RPN": False}, "is for RPN mode"),
        ({"ANCHOR_STRIDES": [8, 16], "ANCHOR_SIZES": [32, 64]}, "one feature map"),
        ({"ANCHOR_GRID_ROUNDING": "up"}, "it is floor or ceil"),
        ({"ANCHOR_SIZES": []}, "ANCHOR_SIZES cannot be"),
        ({"ANCHOR_RATIOS": 5000}, "less than a pixel"),
        ({"TRAIN.RPN_POSITIVE_WEIGHT": 1}, "RPN_POSITIVE_WEIGHT"),
        ({"TRAIN.RPN_POSITIVE_WEIGHT": 0}, "RPN_POSITIVE_WEIGHT"),
    ],
)
def test_impossible_settings(data, settings, message):
    with pytest.raises(FrcnnError, match=message):
        Minibatches(load_roidb(data), settings, anchor_targets=True)
