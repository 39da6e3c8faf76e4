"""Measures the score that best separates a model's boxes on objects from the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..boxes import best_match
from ..datasets.entry import Entry
from ..proposals.recall import counted_objects
from ..rpn.proposer import Proposals

_FOUND_IOU = 0.5
_CANDIDATES = np.arange(1, 200) / 200
# On a few images the very best F1 is luck, so the threshold is the middle of those that come this near.
_NEAR_BEST = 0.97


class Threshold(NamedTuple):
    """A score, and what the boxes that reach it achieve at IoU 0.5."""

    score: float
    precision: float
    recall: float


def _hits_and_misses(proposals: Proposals, entry: Entry) -> tuple[np.ndarray, np.ndarray]:
    """The scores of each object's first box, and of all others but those on hard objects and don't-care areas."""
    ious, objects = best_match(proposals.boxes, counted_objects(entry))
    on_object = np.flatnonzero(ious >= _FOUND_IOU)
    hits = on_object[np.unique(objects[on_object], return_index=True)[1]]
    middles = (proposals.boxes[:, None, :2] + proposals.boxes[:, None, 2:]) / 2
    ignored = ((middles >= entry.dontcare[:, :2]) & (middles <= entry.dontcare[:, 2:])).all(2).any(1)
    ignored |= best_match(proposals.boxes, entry.boxes[entry.hard])[0] >= _FOUND_IOU
    ignored[hits] = True
    return proposals.scores[hits], proposals.scores[~ignored]


def measure_threshold(found: Sequence[Proposals], entries: Sequence[Entry]) -> Threshold:
    each = [_hits_and_misses(proposals, entry) for proposals, entry in zip(found, entries, strict=True)]
    hits, misses = (
        len(scores) - scores.searchsorted(_CANDIDATES)
        for scores in (np.sort(np.concatenate(part)) for part in zip(*each, strict=True))
    )
    objects = sum(len(counted_objects(entry)) for entry in entries)
    f1 = 2 * hits / (hits + misses + objects)
    near_best = np.flatnonzero(f1 >= _NEAR_BEST * f1.max())
    chosen = near_best[len(near_best) // 2]
    precision = hits[chosen] / max(1, hits[chosen] + misses[chosen])
    return Threshold(float(_CANDIDATES[chosen]), float(precision), float(hits[chosen] / objects))
