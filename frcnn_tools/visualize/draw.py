"""Draws marks onto pixels."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import cv2
import numpy as np

from .lettering import INK, lettered
from .marks import LAYERS, Layer, Mark, by_priority
from .placement import LabelPlacer, Rectangle

LABEL_HEIGHT = 17
_DASH = 7
# Lines and labels grow with a picture that is larger than this, as it will be looked at from further away.
_USUAL_SIDE = 1000
_MOST_LABELS = 100
# The corners of a rectangle, in turn, as indices into x1 y1 x2 y2.
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


@cache
def _bgr(color: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(color[1:])[::-1])


def _dashes(boxes: np.ndarray, dash: int) -> np.ndarray:
    """The ends (D, 2, 2) of the dashes round boxes (N, 4)."""
    ends: list[tuple[int, int, int, int]] = []
    for x1, y1, x2, y2 in boxes.tolist():
        ends += [(x, y, min(x + dash, x2), y) for y in (y1, y2) for x in range(x1, x2 + 1, 2 * dash)]
        ends += [(x, y, x, min(y + dash, y2)) for x in (x1, x2) for y in range(y1, y2 + 1, 2 * dash)]
    return np.array(ends, np.int32).reshape(-1, 2, 2)


def _outline(canvas: np.ndarray, boxes: np.ndarray, layer: Layer, width: int, zoom: float) -> None:
    """Draws boxes (N, 4) in one style."""
    rectangles = list(boxes.take(_CORNERS, 1))
    lines = list(_dashes(boxes, round(_DASH * zoom))) if layer.dashed else rectangles
    target = canvas if layer.opacity == 1 else canvas.copy()
    thickness = round(width * zoom)
    if width > 1:
        # A dark edge keeps the line visible on any photo.
        cv2.polylines(target, rectangles, True, INK, thickness + 1)
    cv2.polylines(target, lines, not layer.dashed, _bgr(layer.color), thickness)
    if target is not canvas:
        cv2.addWeighted(target, layer.opacity, canvas, 1 - layer.opacity, 0, canvas)


def _label(canvas: np.ndarray, marks: Sequence[Mark], boxes: np.ndarray, zoom: float) -> None:
    height = round(LABEL_HEIGHT * zoom)
    pairs = [(mark, Rectangle(*box)) for mark, box in zip(marks, np.add(boxes, (0, 0, 1, 1)).tolist(), strict=True)]
    urgent = (box for mark, box in pairs if LAYERS[mark.layer].urgent)
    placer = LabelPlacer(canvas.shape[1], canvas.shape[0], height, urgent)
    for mark, box in [pair for pair in pairs if pair[0].label][:_MOST_LABELS]:
        pixels = lettered(mark.label, _bgr(LAYERS[mark.layer].color), height)
        if placed := placer.place(box, pixels.shape[1]):
            mark.spot, (left, top, right, bottom) = placed
            canvas[top:bottom, left:right] = pixels[:, : right - left]


def draw_marks(canvas: np.ndarray, size: tuple[int, int], marks: Sequence[Mark]) -> None:
    """Draws on `canvas` (H, W, 3) the marks of an image of `size` (width, height), and sets their labels' spots."""
    height, width = canvas.shape[:2]
    zoom = max(1, max(width, height) / _USUAL_SIDE)
    marks = by_priority(marks)
    scaled = (np.array([mark.box for mark in marks]).reshape(-1, 4) + 0.5) * ([width / size[0], height / size[1]] * 2)
    boxes = np.minimum(np.maximum(scaled, 0), [width - 1, height - 1] * 2).astype(np.int32)
    for (name, faint), rows in groupby(reversed(range(len(marks))), lambda row: (marks[row].layer, marks[row].faint)):
        layer = LAYERS[name]
        _outline(canvas, boxes[list(rows)], layer, 1 if faint else layer.width, zoom)
    _label(canvas, marks, boxes, zoom)
