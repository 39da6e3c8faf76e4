import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frcnn_tools import FrcnnError
from frcnn_tools import boxes as ops

quarter = st.integers(0, 1600).map(lambda value: value / 4)
box = st.tuples(quarter, quarter, quarter, quarter).map(lambda v: [v[0], v[1], v[0] + v[2], v[1] + v[3]])
box_lists = st.lists(box, min_size=1, max_size=8).map(ops.as_boxes)


def test_iou_counts_both_edges():
    overlaps = ops.iou(ops.as_boxes([0, 0, 9, 9]), ops.as_boxes([[5, 0, 14, 9], [9, 9, 9, 9], [10, 0, 19, 9]]))
    assert overlaps.tolist() == [[pytest.approx(1 / 3), 0.01, 0]]


@given(box_lists, box_lists)
def test_iou_is_symmetric_bounded_and_unchanged_by_mirroring(first, second):
    overlaps = ops.iou(first, second)
    assert np.array_equal(overlaps, ops.iou(second, first).T)
    assert ((overlaps >= 0) & (overlaps <= 1)).all()
    assert (ops.iou(first, first).diagonal() == 1).all()
    assert np.array_equal(overlaps, ops.iou(ops.mirror(first, 900), ops.mirror(second, 900)))


@given(box_lists)
def test_mirroring_and_conversion_undo_themselves(boxes):
    assert np.array_equal(ops.mirror(ops.mirror(boxes, 900), 900), boxes)
    assert np.array_equal(ops.from_continuous(ops.to_continuous(boxes)), boxes)
    assert np.array_equal(ops.from_xywh(np.hstack([boxes[:, :2], ops.sides(boxes)])), boxes)


@given(box, box)
def test_decoding_undoes_encoding(start, goal):
    start, goal = ops.as_boxes(start) + np.float32([0, 0, 8, 8]), ops.as_boxes(goal)
    decoded = ops.decode(ops.to_continuous(start), ops.encode(start, goal))
    np.testing.assert_allclose(decoded, ops.to_continuous(goal), atol=0.01)


def test_decoding_cannot_overflow():
    assert ops.decode(ops.as_boxes([0, 0, 16, 16]), ops.as_boxes([0, 0, 500, 500]))[0] == pytest.approx(
        [-492, -492, 508, 508]
    )


def test_a_thin_box_becomes_a_pixel_and_an_inverted_one_stays():
    assert ops.from_continuous(ops.as_boxes([[5, 5, 5.25, 9], [5, 5, 3, 9]])).tolist() == [[5, 5, 5, 8], [5, 5, 2, 8]]


def test_best_match_is_the_same_in_blocks(monkeypatch):
    corners = np.random.default_rng(0).uniform(0, 50, (40, 2))
    boxes = ops.as_boxes(np.hstack([corners, corners + 20]))
    monkeypatch.setattr(ops, "_PAIRS_AT_ONCE", 70)
    best, index = ops.best_match(boxes[10:], boxes[:10])
    assert np.array_equal(best, ops.iou(boxes[10:], boxes[:10]).max(1))
    assert np.array_equal(index, ops.iou(boxes[10:], boxes[:10]).argmax(1))


def scattered(count, seed):
    """Equally dense, whatever the count."""
    side = 30 * count**0.5
    return ops.from_xywh(np.random.default_rng(seed).uniform(1, (side, side, 40, 40), (count, 4)).round())


def test_best_match_of_many_boxes_is_that_of_the_whole_matrix():
    first, second = scattered(1000, 0), np.concatenate([scattered(700, 1)] * 2)
    overlaps = ops.iou(first, second)
    best, index = ops.best_match(first, second)
    assert (best.tolist(), index.tolist()) == (overlaps.max(1).tolist(), overlaps.argmax(1).tolist())


def test_ten_times_the_boxes_are_not_a_hundred_times_the_pairs():
    few, many = (
        sum(len(rows) * len(columns) for rows, columns in ops.neighbourhoods(boxes, boxes))
        for boxes in (scattered(2000, 0), scattered(20_000, 0))
    )
    assert many < 15 * few


def test_box_iou_takes_lists_and_refuses_bad_boxes():
    assert ops.box_iou([[0, 0, 9, 9]], [[0, 0, 9, 4], [20, 20, 30, 30]]).tolist() == [[0.5, 0]]
    assert ops.box_iou([], [[0, 0, 9, 9]]).shape == (0, 1)
    with pytest.raises(FrcnnError, match=r"second argument.*\(1, 5\)"):
        ops.box_iou([], [[0, 0, 0, 9, 9]])
