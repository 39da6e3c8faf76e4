"""Detectron2's pickle: lists of continuous `boxes`, `objectness_logits` and `ids`, and a `bbox_mode`."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from ...boxes import from_continuous, from_xywh, to_continuous
from ...errors import FrcnnError
from ...rpn.scores import sigmoid, strictly_falling
from ..record import ProposalRecord, StoredProposals, ranked
from .columns import has_columns, read_columns, write_columns
from .rows import Row
from .table import Stored

_XYXY, _XYWH = 0, 1  # its BoxMode
_SMALLEST_SCORE = 1e-7


def recognises(stored: Stored) -> bool:
    return has_columns(stored, "boxes", "objectness_logits")


def _load(boxes: Any, logits: Any, where: str, mode: int) -> StoredProposals:
    boxes, logits = ranked(boxes, logits, where)
    return StoredProposals(
        from_xywh(boxes) if mode == _XYWH else from_continuous(boxes), None if logits is None else sigmoid(logits)
    )


def read(stored: Stored) -> Iterator[ProposalRecord]:
    mode = stored.unpickled.get("bbox_mode", _XYXY)
    if mode not in (_XYXY, _XYWH):
        raise FrcnnError(f"{stored.path}: bbox_mode is {mode}; only absolute boxes (0 and 1) can be read")
    ids_key = "ids" if "ids" in stored.unpickled else "indexes"
    return read_columns(stored, ids_key, "objectness_logits", partial(_load, mode=mode))


def _logits(scores: np.ndarray) -> np.ndarray:
    """Detectron2 sorts them again, in a way that reverses equal ones."""
    scores = scores.astype(np.float64).clip(_SMALLEST_SCORE, 1 - _SMALLEST_SCORE)
    return strictly_falling(np.log(scores / (1 - scores)))


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    converted = (Row(record, to_continuous(boxes), _logits(scores)) for record, boxes, scores in rows)
    write_columns(converted, file, folder, "ids", "objectness_logits", bbox_mode=_XYXY)
