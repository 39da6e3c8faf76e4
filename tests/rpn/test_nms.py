import numpy as np
import onnx
import pytest

from frcnn_tools.boxes import as_boxes, iou, to_continuous
from frcnn_tools.rpn.nms import graded_nms, nms
from helpers import ROOT, save_graph

SOURCE = """
nms (float[1, N, 4] boxes, float[1, 1, N] scores, int64[1] top, float[1] threshold) => (int64[K, 3] kept) {
    kept = NonMaxSuppression(boxes, scores, top, threshold)
}"""


def random_boxes(count):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 40, (count, 2))
    return as_boxes(np.hstack([corners, corners + rng.uniform(20, 50, (count, 2))]))


def test_the_shipped_graph_is_this_source():
    assert onnx.load(save_graph("nms.onnx", SOURCE)).graph == onnx.load(ROOT / "frcnn_tools/rpn/nms.onnx").graph


def test_agrees_with_the_definition():
    boxes, kept = random_boxes(300), []
    for index, overlaps in enumerate(iou(boxes, boxes)):
        if not (overlaps[kept] > 0.7).any():
            kept.append(index)
    assert nms(to_continuous(boxes), 0.7, 1000).tolist() == kept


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
    for top in range(1, 301):
        assert list(zip(*graded_nms(corners, scores, passes, top), strict=True)) == expected[:top]
