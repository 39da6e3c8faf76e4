"""Reads the outputs of YOLO and DETR exports, a row for each box, as one level for the proposal layer.

Axes: N boxes; C classes.
"""

from collections.abc import Sequence

import numpy as np

from .description import Head
from .levels import Contradiction, Level
from .preprocess import Geometry

_YOLO_STRIDES = (8, 16, 32)


def _level(corners: np.ndarray, scores: np.ndarray) -> Level:
    """One cell at the origin, from which a box's distances are -x1, -y1, x2 and y2."""
    distances = np.concatenate([-corners[:, :2], corners[:, 2:]], 1)
    return Level(scores.reshape(1, 1, -1), distances.reshape(1, 1, -1))


def _corners(centred: np.ndarray) -> np.ndarray:
    """From centre x, centre y, width and height (N, 4)."""
    return np.concatenate([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2], 1)


def yolo_table(outputs: Sequence[np.ndarray]) -> np.ndarray:
    tables = [values for values in outputs if values.ndim == 3]
    if len(tables) != 1 or len(tables[0]) != 1 or max(tables[0].shape) < 5:
        raise Contradiction("a YOLO returns one table, (1, 4 + classes, boxes) or (1, boxes, 6 or more)")
    return np.asarray(tables[0][0], np.float32)


def is_end_to_end(table: np.ndarray) -> bool:
    """Whether the rows are final: corners, a falling score and a whole class number."""
    return bool(table.shape[1] >= 6 and (np.diff(table[:, 4]) <= 0).all() and (table[:, 5] % 1 == 0).all())


def _class_scores(columns: np.ndarray, classes: int | None, outputs: Sequence[np.ndarray]) -> np.ndarray:
    """The best class's (N,). Mask coefficients or keypoints may follow the classes' columns."""
    masks = next((values.shape[1] for values in outputs if values.ndim == 4), 0)
    count = classes or columns.shape[1] - masks
    if not 0 < count <= columns.shape[1]:
        raise Contradiction("its table has too few columns for its classes")
    return np.asarray(columns[:, :count].max(1))


def read_yolo(outputs: Sequence[np.ndarray], head: Head, geometry: Geometry) -> Level:
    table = yolo_table(outputs)
    cells = sum((geometry.padded[0] // stride) * (geometry.padded[1] // stride) for stride in _YOLO_STRIDES)
    # v8 and 11 have a column for each box. Only the count of cells shows that where classes outnumber boxes.
    if table.shape[1] == cells or (table.shape[1] > len(table) and not is_end_to_end(table)):
        corners, scores = _corners(table[:4].T), _class_scores(table[4:].T, head.classes, outputs)
    elif is_end_to_end(table):
        # A box has a row for each of its likely classes, and the first is its best.
        rows = table[np.sort(np.unique(table[:, :4], axis=0, return_index=True)[1])]
        corners, scores = rows[:, :4], rows[:, 4]
    else:
        # v5 has an objectness before its classes.
        best = _class_scores(table[:, 5:], head.classes, outputs)
        corners, scores = _corners(table[:, :4]), table[:, 4] * best
    return _level(corners - np.array(geometry.offset * 2, np.float32), scores)


def read_detr(outputs: Sequence[np.ndarray], head: Head, geometry: Geometry) -> Level:
    """From logits (1, N, C) and boxes (1, N, 4) in shares of the image's sides."""
    logits, boxes = (np.asarray(values, np.float32) for values in outputs)
    if logits.ndim != 3 or boxes.shape != (1, logits.shape[1], 4) or logits.shape[2] < 1 + (head.scores == "softmax"):
        raise Contradiction("a DETR returns logits (1, queries, classes) and pred_boxes (1, queries, 4)")
    corners = _corners(boxes[0]) * np.array(geometry.size * 2, np.float32)
    if head.scores != "softmax":
        return _level(corners, logits[0].max(1))
    odds = np.exp(logits[0] - logits[0].max(1, keepdims=True))
    return _level(corners, odds[:, :-1].max(1) / odds.sum(1))
