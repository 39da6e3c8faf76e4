"""Box arithmetic. Boxes are (N, 4): x1 y1 x2 y2, 0-based and inclusive, so that width = x2 - x1 + 1."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .errors import FrcnnError

MAX_LOG_RATIO = math.log(1000 / 16)
FAR_CORNER = np.array([0, 0, 1, 1], np.float32)
SIZES = ("small", "medium", "large")
_PAIRS_AT_ONCE = 1 << 20
# Below this, splitting a block costs more than it saves.
_PAIRS_IN_A_NEIGHBOURHOOD = 1 << 15


def as_boxes(values: ArrayLike) -> np.ndarray:
    """float32 (N, 4). Values too large for float32 become infinite, which the checks then name."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32).reshape(-1, 4)


def validated_boxes(values: ArrayLike, where: object, noun: str = "box") -> np.ndarray:
    """float32 (N, 4). Raises FrcnnError for any other shape, and for a box that is inverted or not finite."""
    try:
        with np.errstate(over="ignore"):
            table = np.asarray(values, np.float32)
    except (ValueError, TypeError, OverflowError):
        raise FrcnnError(f"{where}: expected boxes as an (N, 4) array of numbers") from None
    if table.size and table.shape[1:] != (4,):
        raise FrcnnError(f"{where}: its boxes have shape {table.shape}, not (N, 4)")
    boxes = table.reshape(-1, 4)
    ordered = (boxes[:, 0] <= boxes[:, 2]) & (boxes[:, 1] <= boxes[:, 3])
    if not (ordered.all() and np.isfinite(boxes).all()):
        row = int(np.argmin(ordered & np.isfinite(boxes).all(1)))
        raise FrcnnError(f"{where}: {noun} {row + 1} {boxes[row].tolist()} is inverted or not finite")
    return boxes


def sides(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights (N, 2)."""
    return np.asarray(boxes[:, 2:] - boxes[:, :2] + 1)


def areas(boxes: np.ndarray) -> np.ndarray:
    """Areas (N,) in pixels."""
    return np.asarray((boxes[:, 2] - boxes[:, 0] + 1) * (boxes[:, 3] - boxes[:, 1] + 1))


def size_groups(boxes: np.ndarray) -> np.ndarray:
    """Indices (N,) into SIZES: small is an area < 32 x 32, and medium < 96 x 96."""
    return np.digitize(areas(boxes), (32**2, 96**2))


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Boxes (N, 4) with x in [0, width - 1] and y in [0, height - 1]."""
    return np.asarray(np.minimum(np.maximum(boxes, 0), np.array([width - 1, height - 1] * 2, boxes.dtype)))


def mirror(boxes: np.ndarray, width: int) -> np.ndarray:
    """The boxes (N, 4) in the left-right mirrored image."""
    mirrored = boxes.copy()
    mirrored[:, 0], mirrored[:, 2] = width - boxes[:, 2] - 1, width - boxes[:, 0] - 1
    return mirrored


def to_continuous(boxes: np.ndarray) -> np.ndarray:
    """Corners (N, 4) for which width = x2 - x1."""
    return np.asarray(boxes + FAR_CORNER)


def from_continuous(corners: np.ndarray) -> np.ndarray:
    """Inclusive boxes (N, 4). One thinner than a pixel becomes a pixel wide; an inverted one stays inverted."""
    boxes = as_boxes(corners - FAR_CORNER)
    np.maximum(boxes[:, 2:], boxes[:, :2], out=boxes[:, 2:], where=corners[:, 2:] >= corners[:, :2])
    return boxes


def from_xywh(values: np.ndarray) -> np.ndarray:
    """Inclusive boxes (N, 4) from COCO's continuous x, y, width, height."""
    return from_continuous(np.concatenate([values[:, :2], values[:, :2] + values[:, 2:]], 1))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union (N, M), in float64, of boxes (N, 4) and (M, 4). Fastest with the longer list second."""
    a, b = to_continuous(first.astype(np.float64)).T[:, :, None], second.T.astype(np.float64, order="C")
    b[2:] += 1
    shared = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    shared *= np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    return np.asarray(shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared))


def box_iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union (N, M) of boxes (N, 4) and (M, 4), as arrays or lists. Bad boxes raise FrcnnError."""
    return iou(validated_boxes(first, "box_iou's first argument"), validated_boxes(second, "box_iou's second argument"))


def blocks(rows: int, columns: int) -> list[slice]:
    """Slices of `rows` that keep an IoU matrix against `columns` boxes small."""
    step = max(1, _PAIRS_AT_ONCE // max(columns, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


def neighbourhoods(boxes: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Small blocks of the IoU matrix that hold every overlap, as rows of `boxes` and rising rows of `others`.

    A box is in one block at most. Boxes are split as in a k-d tree, so the work follows the number of pairs that lie
    near each other.
    """
    waiting = [(np.arange(len(boxes)), np.arange(len(others)))]
    while waiting:
        rows, columns = waiting.pop()
        if len(rows) > 1 and len(rows) * len(columns) > _PAIRS_IN_A_NEIGHBOURHOOD:
            corners = boxes.take(rows, 0).T.copy()
            order = np.argpartition(corners[np.ptp(corners, axis=1).argmax()], len(rows) // 2)
            x1, y1, x2, y2 = others.take(columns, 0).T
            for half in (order[: len(rows) // 2], order[len(rows) // 2 :]):
                (left, top), (right, bottom) = corners[:2, half].min(1) - 1, corners[2:, half].max(1) + 1
                apart = (x2 < left) | (y2 < top) | (x1 > right) | (y1 > bottom)
                waiting.append((rows[half], columns[~apart]))
        elif len(rows) and len(columns):
            yield rows, columns


def best_match(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each box's highest IoU (N,) with `others`, and the first index (N,) that has it; 0 and 0 with no overlap."""
    best, index = np.zeros(len(boxes)), np.zeros(len(boxes), np.intp)
    for rows, columns in neighbourhoods(boxes, others):
        overlaps = iou(others.take(columns, 0), boxes.take(rows, 0))
        best[rows], index[rows] = overlaps.max(0), columns[overlaps.argmax(0)]
    index[best == 0] = 0
    return best, index


def encode(boxes: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """dx, dy, dw, dh (N, 4) that move each box onto its goal."""
    size, goal_size = sides(boxes), sides(goals)
    shift = (goals[:, :2] + goal_size / 2 - (boxes[:, :2] + size / 2)) / size
    return np.concatenate([shift, np.log(goal_size / size)], 1)


def decode(corners: np.ndarray, deltas: np.ndarray) -> np.ndarray:
    """Continuous corners (N, 4) moved by dx, dy, dw, dh (N, 4). Sides grow by a factor of 1000 / 16 at most."""
    size = corners[:, 2:] - corners[:, :2]
    centre = deltas[:, :2] * size + (corners[:, :2] + size / 2)
    half = np.exp(np.minimum(deltas[:, 2:], MAX_LOG_RATIO)) * size / 2
    return np.concatenate([centre - half, centre + half], 1)
