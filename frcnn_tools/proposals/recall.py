"""Recall of a dataset's objects by proposals. Axes: G objects, P proposals."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..boxes import SIZES, iou, size_groups
from ..datasets.entry import Entry

THRESHOLDS = np.arange(50, 100, 5) / 100


def counted_objects(entry: Entry) -> np.ndarray:
    """Boxes (G, 4). Difficult objects are left out, and crowds are not objects."""
    return np.asarray(entry.boxes[(entry.classes > 0) & ~entry.hard])


def match_greedily(overlaps: np.ndarray) -> list[float]:
    """Each object's IoU (G,) when the best pair in `overlaps` (G, P) is taken repeatedly, each box once."""
    covered = [0.0] * len(overlaps)
    if not overlaps.size:
        return covered
    wishes = list(zip((-overlaps.max(1)).tolist(), range(len(overlaps)), overlaps.argmax(1).tolist(), strict=True))
    heapq.heapify(wishes)
    free = np.ones(overlaps.shape[1], bool)
    while wishes and wishes[0][0] < 0:
        negated, row, column = heapq.heappop(wishes)
        if free[column]:
            covered[row], free[column] = -negated, False
        else:
            remaining = overlaps[row] * free
            heapq.heappush(wishes, (-float(remaining.max()), row, int(remaining.argmax())))
    return covered


def _figures(covered: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    """A figure over no objects is None."""
    found = covered[:, None] >= THRESHOLDS

    def mean(values: np.ndarray) -> float | None:
        return round(float(values.mean()), 6) if values.size else None

    figures: dict[str, Any] = {"ar": mean(found), "recall": [mean(column) for column in found.T], "objects": len(found)}
    for group, size in enumerate(SIZES):
        figures |= {f"ar_{size}": mean(found[groups == group]), f"objects_{size}": int((groups == group).sum())}
    return figures


def evaluate_recall(
    proposals: Iterable[np.ndarray], entries: Iterable[Entry], tops: Sequence[int] = (10, 100, 300)
) -> dict[int, dict[str, Any]]:
    """`frcnn recall --json`'s figures for each of `tops`, from each entry's boxes (P, 4), best first."""
    covered: dict[int, list[float]] = {top: [] for top in tops}
    all_objects = [np.zeros((0, 4), np.float32)]
    for boxes, entry in zip(proposals, (entry for entry in entries if not entry.flipped), strict=True):
        all_objects.append(counted_objects(entry))
        overlaps = iou(all_objects[-1], boxes[: max(tops)])
        for top, values in covered.items():
            values += match_greedily(overlaps[:, :top])
    groups = size_groups(np.concatenate(all_objects))
    return {top: _figures(np.array(values), groups) for top, values in covered.items()}
