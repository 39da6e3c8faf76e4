import numpy as np
import pytest

from frcnn_tools.boxes import as_boxes, iou, to_continuous
from frcnn_tools.rpn.nms import graded_nms, nms


def random_boxes(count):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 40, (count, 2))
    return as_boxes(np.hstack([corners, corners + rng.uniform(20, 50, (count, 2))]))


def scattered_boxes(count):
    """Clusters of every size and shape, from under a pixel to most of a large image."""
    rng = np.random.default_rng(1)
    centres, sizes = rng.uniform(-500, 9000, (count // 10, 2)), np.exp(rng.uniform(-1, 8, (count // 10, 2)))
    cluster = rng.integers(len(centres), size=count)
    halves = np.tile(sizes[cluster], 2) * rng.normal([-0.5, -0.5, 0.5, 0.5], 0.08, (count, 4))
    return as_boxes(np.tile(centres[cluster], 2) + halves)


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 0.7, 0.93, 1])
@pytest.mark.parametrize("corners", [to_continuous(random_boxes(300)), scattered_boxes(800)])
def test_agrees_with_the_definition(corners, threshold, monkeypatch):
    boxes, kept = corners.astype(np.float64) - [0, 0, 1, 1], []
    for index, overlaps in enumerate(iou(boxes, boxes)):
        if not (overlaps[kept] > threshold).any():
            kept.append(index)
    assert nms(corners, threshold, 1000).tolist() == kept
    monkeypatch.setattr("frcnn_tools.rpn.nms._BATCH_LIMIT", 50)
    assert nms(corners, threshold, 1000).tolist() == kept


def test_equal_boxes_and_boxes_of_no_area():
    corners = as_boxes([[0, 0, 9, 9]] * 3 + [[4, 4, 4, 4]] * 2)
    assert (nms(corners, 0.7, 9).tolist(), nms(corners, 1, 9).tolist()) == ([0, 3, 4], [0, 1, 2, 3, 4])


def test_only_overlap_above_the_threshold_suppresses():
    corners = as_boxes([[0, 0, 10, 10], [0, 0, 10, 5]])
    assert (nms(corners, 0.5, 9).tolist(), nms(corners, 0.49, 9).tolist(), nms(corners[:0], 0.5, 9).tolist()) == (
        [0, 1],
        [0],
        [],
    )


def test_a_near_copy_comes_back_lower_down():
    corners = as_boxes([[0, 0, 10, 10], [0, 0, 10, 8], [50, 50, 60, 60]])
    kept, scores = graded_nms(corners, np.float32([0.9, 0.8, 0.5]), [(0.5, 1), (0.9, 0.5)], 9)
    assert (kept.tolist(), scores.tolist()) == ([0, 2, 1], pytest.approx([0.9, 0.5, 0.4]))


@pytest.mark.parametrize(
    "passes", [[(0.5, 1), (0.8, 0.5), (0.95, 0.25)], [(0.9, 0.01), (0.6, 1)], [(0.5, 1), (0.9, 0)], [(0.7, 1)]]
)
@pytest.mark.parametrize("ties", [1, 100])
def test_every_top_is_a_prefix_of_the_passes_run_in_full(passes, ties):
    corners = random_boxes(300)
    scores = np.repeat(np.geomspace(0.8, 0.2, 300 // ties, dtype=np.float32), ties)
    graded = {}
    for threshold, weight in passes:
        for index in nms(corners, threshold, 300).tolist():
            graded[index] = max(graded.get(index, 0), scores[index] * weight)
    expected = sorted(graded.items(), key=lambda item: (-item[1], item[0]))
    for top in range(1, 301, 7):
        assert list(zip(*graded_nms(corners, scores, passes, top), strict=True)) == expected[:top]
