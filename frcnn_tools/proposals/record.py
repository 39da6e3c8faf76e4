"""One image's proposals, as any file format gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import limits
from ..boxes import as_boxes
from ..errors import FrcnnError

Arrays = tuple[np.ndarray, np.ndarray | None]


def no_proposals() -> Arrays:
    return np.zeros((0, 4), np.float32), np.zeros(0, np.float32)


@dataclass(frozen=True, slots=True)
class ProposalRecord:
    """What a format does not store is None or 0."""

    # Boxes (N, 4), best first, and scores (N,) or None. Read on demand, so that a long list of records stays small.
    load: Callable[[], Arrays] = no_proposals
    id: str | int | None = None
    image: str | None = None  # an absolute path or, from mmdet's format, parent/file.jpg
    width: int = 0
    height: int = 0
    meta: dict[str, Any] | None = None


def checked(boxes: Any, scores: Any, where: str) -> Arrays:
    """Arrays from another tool's file. A fifth column, which some forks add, is the score."""
    try:
        table = np.asarray(boxes, np.float32)
        scores = None if scores is None else np.asarray(scores, np.float32).ravel()
    except (ValueError, TypeError):
        raise FrcnnError(f"{where}: its boxes or scores are not arrays of numbers") from None
    if table.shape[1:] == (5,) and scores is None and ((table[:, 4] >= 0) & (table[:, 4] <= 1)).all():
        table, scores = table[:, :4], table[:, 4]
    if table.size and table.shape[1:] != (4,):
        raise FrcnnError(f"{where}: its boxes have shape {table.shape}, not (N, 4)")
    table = as_boxes(table)
    if len(table) > limits.MAX_PROPOSALS:
        raise FrcnnError(f"{where}: {len(table):,} boxes are over the limit of {limits.MAX_PROPOSALS:,} an image")
    if scores is not None and (len(scores) != len(table) or np.isnan(scores).any()):
        raise FrcnnError(f"{where}: its {len(table)} boxes need as many scores, none NaN, but it has {len(scores)}")
    return table, scores


def load_validated(record: ProposalRecord, where: object) -> Arrays:
    """`record.load()`, refusing boxes that no figure or file should be made from."""
    boxes, scores = record.load()
    x1, y1, x2, y2 = boxes.T
    if not (np.isfinite(boxes).all() and ((x1 <= x2) & (y1 <= y2)).all()):
        row = int(np.argmin(np.isfinite(boxes).all(1) & (x1 <= x2) & (y1 <= y2)))
        raise FrcnnError(f"{where}: proposal {row + 1} {boxes[row].tolist()} is inverted or not finite")
    return boxes, scores
