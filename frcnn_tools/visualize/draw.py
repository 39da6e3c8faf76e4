"""Draws marks onto a photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from .scene import LAYERS, Mark

_FONT, _FONT_SCALE, _LABEL_HEIGHT = cv2.FONT_HERSHEY_SIMPLEX, 0.45, 17
_INK = (16, 16, 16)
_DASH = 7
_MOST_LABELS = 60
_Rectangle = tuple[int, int, int, int]


def _bgr(color: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(color[1:])[::-1])


def _dashes(x1: int, y1: int, x2: int, y2: int) -> list[np.ndarray]:
    across = [[[x, y], [min(x + _DASH, x2), y]] for y in (y1, y2) for x in range(x1, x2 + 1, 2 * _DASH)]
    down = [[[x, y], [x, min(y + _DASH, y2)]] for x in (x1, x2) for y in range(y1, y2 + 1, 2 * _DASH)]
    return list(np.array(across + down, np.int32))


def _free_spot(box: _Rectangle, width: int, canvas: np.ndarray, taken: list[_Rectangle]) -> _Rectangle | None:
    """A corner of the box where a label covers no other."""
    x1, y1, x2, y2 = box
    for x, y in (
        (x1, y1 - _LABEL_HEIGHT),
        (x1, y1),
        (x2 - width, y1),
        (x1, y2 - _LABEL_HEIGHT),
        (x2 - width, y2 - _LABEL_HEIGHT),
        (x1, y2),
    ):
        x, y = max(0, min(x, canvas.shape[1] - width)), max(0, min(y, canvas.shape[0] - _LABEL_HEIGHT))
        if not any(
            x < right and left < x + width and y < low and high < y + _LABEL_HEIGHT for left, high, right, low in taken
        ):
            return x, y, x + width, y + _LABEL_HEIGHT
    return None


def draw_marks(pixels: np.ndarray, size: tuple[int, int], marks: Sequence[Mark]) -> np.ndarray:
    """A copy of `pixels` (H, W, 3) with the marks, which are for an image of `size` (width, height)."""
    canvas = pixels.copy()
    height, width = canvas.shape[:2]
    depth = {name: index for index, name in enumerate(LAYERS)}
    placed: list[tuple[Mark, _Rectangle]] = []
    for mark in sorted(marks, key=lambda mark: (depth[mark.layer], -mark.rank)):
        scaled = (np.array(mark.box) + 0.5) * ([width / size[0], height / size[1]] * 2)
        x1, y1, x2, y2 = scaled.clip(0, [width - 1, height - 1] * 2).astype(int).tolist()
        layer = LAYERS[mark.layer]
        outline = (
            _dashes(x1, y1, x2, y2) if layer.dashed else [np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], np.int32)]
        )
        thin = layer.thin or mark.faint
        if not thin:
            # A dark edge keeps the line visible on any photo.
            cv2.polylines(canvas, outline, not layer.dashed, _INK, 3)
        cv2.polylines(canvas, outline, not layer.dashed, _bgr(layer.color), 1 if thin else 2)
        placed.append((mark, (x1, y1, x2, y2)))
    taken: list[_Rectangle] = []
    for mark, box in [item for item in reversed(placed) if item[0].label][:_MOST_LABELS]:
        text = mark.label[:48].encode(errors="replace").decode()
        if spot := _free_spot(box, cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0] + 6, canvas, taken):
            taken.append(spot)
            cv2.rectangle(canvas, spot[:2], (spot[2] - 1, spot[3] - 1), _bgr(LAYERS[mark.layer].color), cv2.FILLED)
            cv2.putText(canvas, text, (spot[0] + 3, spot[3] - 4), _FONT, _FONT_SCALE, _INK, 1, cv2.LINE_AA)
    return canvas
