import numpy as np
import pytest

from frcnn_tools import Dataset, Entry, load_config
from frcnn_tools.boxes import iou
from frcnn_tools.minibatch.anchor_fit import fit_anchors
from frcnn_tools.minibatch.anchor_grid import AnchorGrid
from frcnn_tools.minibatch.coverage import Objects, best_overlaps, coverage_warning


def scattered(sides, size=(800, 600), classes=None):
    """One image, with a box of each (width, height) at a random place."""
    sides = np.array(sides, np.float32)
    corners = np.random.default_rng(0).uniform(0, np.array(size) - sides).round()
    boxes = np.hstack([corners, corners + sides - 1]).astype(np.float32)
    numbers = np.ones(len(boxes), np.int32) if classes is None else np.array(classes, np.int32)
    entry = Entry("a", None, boxes, numbers, np.zeros(len(boxes), bool), width=size[0], height=size[1])
    return Dataset("scattered", [entry], ("__background__", "common", "rare"))


@pytest.mark.parametrize("rounds_up", [False, True])
@pytest.mark.parametrize("stride", [4, 16, 25])
def test_the_nearest_anchor_is_the_best_of_all(stride, rounds_up):
    grid = AnchorGrid((6, 33, 90, 400), (0.3, 1, 2), stride, rounds_up)
    objects = Objects.of(scattered(np.exp(np.random.default_rng(1).uniform(1, 4.7, (60, 2))), (157, 123)))
    anchors = grid.boxes(int(grid.cells(123)), int(grid.cells(157))).reshape(-1, 4)
    inside = anchors[(anchors[:, :2] >= 0).all(1) & (anchors[:, 2:] < (157, 123)).all(1)]
    np.testing.assert_allclose(best_overlaps(objects, [grid]), iou(objects.boxes, inside).max(1), atol=1e-6)


@pytest.mark.parametrize(
    ("side", "size", "stride", "enlarged"),
    [(50, (800, 600), 16, False), (18, (800, 600), 8, False), (9, (800, 600), 4, False), (20, (4000, 3000), 4, True)],
)
def test_stride_and_scale_change_only_where_they_are_the_limit(side, size, stride, enlarged):
    dataset = scattered(side * np.random.default_rng(1).uniform(0.9, 1.3, (300, 2)), size)
    report = fit_anchors(dataset)
    suggested = report.suggested
    assert (report.current.covered, suggested.stride, suggested.config.max_size > 1000) == (0, stride, enlarged)
    assert fit_anchors(dataset, suggested.settings).current.covered == suggested.covered >= 0.9


def test_a_rare_class_is_not_given_up():
    report = fit_anchors(scattered([(130, 130)] * 480 + [(40, 40)] * 20, classes=[1] * 480 + [2] * 20))
    assert report.current.covered > 0.9
    assert (report.current.by_class["rare"], report.suggested.by_class["rare"].covered > 0.8) == ((20, 0), True)


def test_good_anchors_are_kept_and_not_warned_of():
    dataset = scattered([(130, 130)] * 50)
    report = fit_anchors(dataset)
    assert report.suggested is report.current
    assert coverage_warning(dataset, load_config()) is None
    assert "only 0.0%" in coverage_warning(dataset, load_config(None, {"ANCHOR_SIZES": 4000}))


def test_each_training_scale_counts_equally():
    report = fit_anchors(scattered([(130, 130)] * 50), {"TRAIN.SCALES": [600, 100]})
    assert report.current.by_size == {"large": (50, fit_anchors(scattered([(130, 130)] * 50)).current.covered / 2)}
