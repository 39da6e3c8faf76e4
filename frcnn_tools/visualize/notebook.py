"""`draw_boxes`, for scripts and notebooks."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..boxes import validated_boxes
from ..errors import FrcnnError, SettingError, counted
from ..files.images import as_bgr, read_image
from ..files.paths import StrPath
from ..proposals.record import split_pair
from ..rpn.proposer import Proposals
from .draw import draw_marks
from .marks import DEFAULT_DRAWN, marks_of, proposal_marks


def _boxes_and_scores(given: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """From boxes, a single box, or a pair of boxes and scores."""
    boxes, scores = split_pair(given)
    if np.iterable(boxes) and np.isscalar(next(iter(boxes), None)):
        boxes = [boxes]
    table = validated_boxes(boxes, "draw_boxes")
    if scores is None:
        return table, None
    try:
        return table, np.asarray(scores, np.float32).reshape(len(table))
    except (ValueError, TypeError):
        raise FrcnnError(f"draw_boxes: expected a score for each of {counted(len(table), 'box')}") from None


def draw_boxes(
    image: StrPath | np.ndarray | Image.Image,
    boxes: Proposals | ArrayLike,
    labels: Iterable[object] | None = None,
    *,
    top: int | None = None,
) -> Image.Image:
    """A copy of the image, at its own size, with the boxes (N, 4) drawn. An array is taken as BGR.

    Of `Proposals`, it draws the best 10 with their scores, and of plain boxes all, unless `top` says how many.
    `labels` has a text for each box.
    """
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise SettingError(f"top is a whole number from 1, not {top!r}")
    table, scores = _boxes_and_scores(boxes)
    rows = np.arange(len(table))[:top] if scores is None else np.argsort(-scores, kind="stable")[: top or DEFAULT_DRAWN]
    if labels is not None:
        texts = (
            [str(label) for label in labels] if np.iterable(labels) and not isinstance(labels, str) else [str(labels)]
        )
        if len(texts) != len(table):
            raise FrcnnError(f"draw_boxes: {counted(len(texts), 'label')} for {counted(len(table), 'box')}")
        marks = marks_of("proposal", table[rows], [texts[row] for row in rows])
    else:
        marks = marks_of("proposal", table[rows]) if scores is None else proposal_marks(table[rows], scores[rows])
    canvas = read_image(image) if isinstance(image, str | os.PathLike) else as_bgr(image).copy()
    draw_marks(canvas, (canvas.shape[1], canvas.shape[0]), marks)
    return Image.fromarray(cv2.cvtColor(canvas, cv2.COLOR_BGR2RGB))
