"""One image's proposals, as any file format gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .. import limits
from ..boxes import as_boxes, validated_boxes
from ..errors import FrcnnError, SettingError


class StoredProposals(NamedTuple):
    """Like `Proposals`, best first, but some files hold no scores."""

    boxes: np.ndarray  # (N, 4) float32
    scores: np.ndarray | None  # (N,) float32


def no_proposals() -> StoredProposals:
    return StoredProposals(np.zeros((0, 4), np.float32), np.zeros(0, np.float32))


@dataclass(frozen=True, slots=True)
class ProposalRecord:
    """What a format does not store is None or 0."""

    # Read on demand, so that a long list of records stays small.
    load: Callable[[], StoredProposals] = no_proposals
    id: str | int | None = None
    image: str | None = None  # an absolute path or, from other tools' files, the end of one
    width: int = 0
    height: int = 0
    meta: dict[str, Any] | None = None
    fingerprint: str | None = None  # of the image that the proposals were made from
    written_ns: int = 0  # when their file was written


def require_valid_top(top: object) -> None:
    if not (isinstance(top, Integral) and 1 <= int(top) <= limits.MAX_PROPOSALS):
        raise SettingError(f"top must be a whole number from 1 to {limits.MAX_PROPOSALS:,}, not {top!r}")


def ranked(boxes: Any, scores: Any, where: str) -> StoredProposals:
    """Arrays from a file, sorted by any scores; equal ones keep their order. A fifth column is the score."""
    try:
        with np.errstate(over="ignore"):
            table = np.asarray(boxes, np.float32)
            scores = None if scores is None else np.asarray(scores, np.float32).ravel()
    except (ValueError, TypeError, OverflowError):
        raise FrcnnError(f"{where}: its boxes or scores are not arrays of numbers") from None
    if table.shape[1:] == (5,) and scores is None and ((table[:, 4] >= 0) & (table[:, 4] <= 1)).all():
        table, scores = table[:, :4], table[:, 4]
    if table.size and table.shape[1:] != (4,):
        hint = "; a fifth column must be a score from 0 to 1" if table.shape[1:] == (5,) else ""
        raise FrcnnError(f"{where}: its boxes have shape {table.shape}, not (N, 4){hint}")
    table = as_boxes(table)
    if len(table) > limits.MAX_PROPOSALS:
        raise FrcnnError(f"{where}: {len(table):,} boxes are over the limit of {limits.MAX_PROPOSALS:,} an image")
    if scores is not None and (len(scores) != len(table) or not np.isfinite(scores).all()):
        raise FrcnnError(f"{where}: its {len(table)} boxes need as many scores, all finite, but it has {len(scores)}")
    if scores is not None and (scores[1:] > scores[:-1]).any():
        order = np.argsort(-scores, kind="stable")
        table, scores = table[order], scores[order]
    return StoredProposals(table, scores)


def load_validated(record: ProposalRecord, where: object) -> StoredProposals:
    """`record.load()`, refusing boxes that no figure or file should be made from."""
    boxes, scores = record.load()
    return StoredProposals(validated_boxes(boxes, where, "proposal"), scores)


def _is_box(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) > 0 and np.isscalar(value[0])


def split_pair(given: Any) -> tuple[Any, Any]:
    """The boxes and the scores, or None, in what a caller gave for one image: boxes alone, or `(boxes, scores)`."""
    if isinstance(given, ProposalRecord):
        return given.load()
    if isinstance(given, tuple) and len(given) == 2 and not _is_box(given[0]):
        return given[0], given[1]
    return given, None


def integer_id(id: str | int | None) -> int | None:
    """The number by which some trainers know an image: VOC's 000005 is 5, and 2008_000005 is 2008000005."""
    try:
        return None if id is None else int(id)
    except ValueError:
        return None
