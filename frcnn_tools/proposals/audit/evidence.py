"""What one image offers the audit.

Axes: G labels; P proposals, best first; C candidates, the first proposals that are no near copy of a better one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...boxes import best_match, clip, sides, to_continuous
from ...datasets.entry import Entry
from ...files.images import read_reduced
from ...rpn.nms import nms
from ...rpn.proposer import Proposer
from ...timer import Stages
from ..record import ProposalRecord, load_validated
from . import appearance

SAME_OBJECT_IOU = 0.5
MAX_PROPOSALS = 2000
_NEAR_COPY_IOU = 0.6
# A proposal is passed over if a side is under this share of what nearly all the dataset's labels reach.
_TOO_SMALL, _FEW_LABELS = 0.4, 0.02
# So many times the wanted proposals are asked for, to leave enough.
_SPARE = 8


@dataclass(frozen=True)
class Evidence:
    number: int  # the image's place in the order of the audit
    entry: Entry
    size: tuple[int, int]  # width, height
    boxes: np.ndarray  # (P, 4)
    scores: np.ndarray  # (P,), from 0 to 1
    candidates: np.ndarray  # (C,), indices into the proposals
    looks: tuple[np.ndarray, ...]  # each (C, D); none for a cache that has no images

    @cached_property
    def labels(self) -> np.ndarray:
        """(G, 4). A roidb's own proposals are no labels."""
        return np.asarray(self.entry.boxes[self.entry.classes > 0])

    @cached_property
    def classes(self) -> np.ndarray:
        """(G,)"""
        return np.asarray(self.entry.classes[self.entry.classes > 0])

    @cached_property
    def hard(self) -> np.ndarray:
        """(G,)"""
        return np.asarray(self.entry.hard[self.entry.classes > 0])

    @property
    def objects_found(self) -> int:
        """How many labels have a candidate."""
        return int((best_match(self.labels, self.boxes[self.candidates])[0] >= SAME_OBJECT_IOU).sum())


def measurable(entries: Sequence[Entry]) -> list[Entry]:
    """Those whose labels tell how large the dataset's objects are."""
    return [entry for entry in entries if entry.width and entry.height and entry.classes.any() and not entry.errors]


def least_sides(entries: Sequence[Entry]) -> tuple[float, float]:
    """The least width and height worth a look, as shares of an image's. Else a page's words crowd out its tables."""
    shares = [sides(entry.boxes[entry.classes > 0]) / (entry.width, entry.height) for entry in measurable(entries)]
    width, height = _TOO_SMALL * np.quantile(np.concatenate(shares or [np.zeros((1, 2))]), _FEW_LABELS, axis=0)
    return width, height


def _scale_needed(source: Proposer | ProposalRecord, width: int, height: int) -> float:
    for_proposals = 0 if isinstance(source, ProposalRecord) else source.scale_needed(width, height)
    return max(for_proposals, appearance.scale_needed(width, height))


def _stored_proposals(record: ProposalRecord, entry: Entry, top: int) -> tuple[np.ndarray, np.ndarray]:
    boxes, scores = load_validated(record, entry.name)
    if scores is None or not ((scores >= 0) & (scores <= 1)).all():
        # Only their order is known. These fall about as a model's scores do, however many there are.
        scores = 1 / np.arange(2, len(boxes) + 2, dtype=np.float32)
    return boxes[:top], scores[:top]


def gather_evidence(
    number: int, entry: Entry, source: Proposer | ProposalRecord, least: tuple[float, float] = (0, 0)
) -> Evidence:
    """`least` is from `least_sides`. Raises ImageError if the entry's image cannot be decoded."""
    count = int(np.count_nonzero(entry.classes))
    top = min(100 + 4 * count, MAX_PROPOSALS)
    asked = min(_SPARE * top, MAX_PROPOSALS)
    pixels, size = None, (entry.width, entry.height)
    if entry.image or not isinstance(source, ProposalRecord):
        pixels, header = read_reduced(entry.image_path, entry.ignore_exif, lambda *full: _scale_needed(source, *full))
        size = (header.width, header.height)
    if isinstance(source, ProposalRecord):
        boxes, scores = _stored_proposals(source, entry, asked)
    else:
        assert pixels is not None
        boxes, scores = source.propose(pixels, size, asked, Stages())
    if not all(size):
        right, bottom = np.concatenate([entry.boxes, boxes])[:, 2:].max(0, initial=0)
        size = (int(right) + 1, int(bottom) + 1)
    boxes = clip(boxes, *size)
    kept = np.flatnonzero((sides(boxes) >= np.multiply(least, size)).all(1))[:top]
    boxes, scores = boxes[kept], scores[kept]
    candidates = nms(to_continuous(boxes), _NEAR_COPY_IOU, 20 + 2 * count)
    looks = () if pixels is None else appearance.describe(pixels, size, boxes[candidates])
    return Evidence(number, entry, size, boxes, scores, candidates, looks)
