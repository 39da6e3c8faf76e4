"""Bounding-box regression targets. Axes: R rows, K classes with the background."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..boxes import best_match, encode
from ..config import Config
from ..datasets.entry import Entry
from ..datasets.overlaps import overlaps_of

# Below this a class's targets are all the same, up to rounding, and dividing would make noise or NaN.
_SMALLEST_STD = 1e-6


class Normalization(NamedTuple):
    """A stored target is (target - mean) / std."""

    means: np.ndarray  # (K, 4)
    stds: np.ndarray  # (K, 4)


def raw_targets(
    entry: Entry, rows: np.ndarray, overlaps: np.ndarray, classes: np.ndarray, config: Config
) -> tuple[np.ndarray, np.ndarray]:
    """For these rows: the target class (R,), 0 below BBOX_THRESH, and dx, dy, dw, dh (R, 4)."""
    objects = entry.boxes[overlaps == 1]
    near = (overlaps[rows] >= config.bbox_thresh) & bool(len(objects))
    # An object is its own goal, and needs no search.
    moved = near & (overlaps[rows] != 1)
    boxes = entry.boxes[rows[moved]]
    deltas = np.zeros((len(rows), 4), np.float32)
    deltas[moved] = encode(boxes, objects[best_match(boxes, objects)[1]])
    return classes[rows] * near, deltas


def fixed_normalization(num_classes: int, config: Config) -> Normalization | None:
    """None if it has to be measured."""
    if not config.bbox_normalize_targets:
        return Normalization(np.zeros((num_classes, 4)), np.ones((num_classes, 4)))
    if not config.bbox_normalize_targets_precomputed:
        return None
    return Normalization(
        *(np.tile(row, (num_classes, 1)) for row in (config.bbox_normalize_means, config.bbox_normalize_stds))
    )


def measure_normalization(entries: Iterable[Entry], num_classes: int, config: Config, mirror: bool) -> Normalization:
    """Each class's mean and population std. With `mirror`, each entry also counts mirrored, which negates dx."""
    counts, sums, squares = np.zeros((num_classes, 1)), np.zeros((num_classes, 4)), np.zeros((num_classes, 4))
    for entry in entries:
        overlaps, classes = overlaps_of(entry)
        rows = np.flatnonzero(overlaps >= config.bbox_thresh)
        classes, deltas = raw_targets(entry, rows, overlaps, classes, config)
        np.add.at(counts, classes, 1)
        np.add.at(sums, classes, deltas.astype(np.float64))
        np.add.at(squares, classes, deltas.astype(np.float64) ** 2)
    if mirror:
        sums[:, 0] = 0
    means = sums / np.maximum(counts, 1)
    stds = np.sqrt(np.maximum(squares / np.maximum(counts, 1) - means**2, 0))
    return Normalization(means, np.where(stds < _SMALLEST_STD, 1, stds))
