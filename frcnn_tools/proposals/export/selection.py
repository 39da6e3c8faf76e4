"""Chooses the boxes to export: the confident ones, without near copies."""

import numpy as np

from ...boxes import clip, iou, to_continuous
from ...errors import FrcnnError
from ...rpn.nms import nms
from ...rpn.scores import scores_by_rank
from ..record import ProposalRecord, load_validated
from .defaults import DEFAULT_MIN_SCORE, DEFAULT_UNSCORED_TOP

_NEAR_COPY_IOU = 0.5
_FEW = 64


def own_threshold(record: ProposalRecord) -> float:
    """The score from which the record's model is confident."""
    threshold = (record.meta or {}).get("threshold")
    if threshold is None:
        return DEFAULT_MIN_SCORE
    if not isinstance(threshold, int | float):
        raise FrcnnError(f"{record.image}: its proposals have the threshold {threshold!r}, which is not a number")
    return threshold


def distinct_rows(boxes: np.ndarray, top: int | None = None) -> np.ndarray | slice:
    """The first `top` of boxes (N, 4), best first, that are no near copy of a better one."""
    count = len(boxes)
    # Most images have a few confident boxes and no near copy, and are spared the cost of starting NMS.
    if count < 2 or (count <= _FEW and np.count_nonzero(iou(boxes, boxes) > 0.99 * _NEAR_COPY_IOU) == count):
        return slice(top)
    return nms(to_continuous(boxes), _NEAR_COPY_IOU, top or count)


def select_boxes(
    record: ProposalRecord, width: int, height: int, min_score: float | None, top: int | None
) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Boxes (N, 4) inside the image and scores (N,), best first; and the threshold, unless order alone chose them."""
    boxes, scores = load_validated(record, record.image)
    if min_score is None:
        if scores is None or (record.meta or {}).get("method") == "selective-search":
            top = top or DEFAULT_UNSCORED_TOP
        else:
            min_score = own_threshold(record)
    if scores is None:
        scores = scores_by_rank(len(boxes))
    confident = len(scores) if min_score is None else np.count_nonzero(scores >= min_score)
    boxes, scores = boxes[:confident], scores[:confident]
    visible = ((boxes[:, :2] < (width, height)) & (boxes[:, 2:] > -1)).all(1)
    boxes, scores = clip(boxes[visible], width, height), scores[visible]
    kept = distinct_rows(boxes, top)
    return boxes[kept].astype(np.float64).round(2), scores[kept].astype(np.float64).round(4), min_score
