"""Non-maximum suppression, whose cost follows the pairs of boxes that overlap, and not the square of the boxes.

Boxes are continuous corners, best first. Axes: N boxes; E pairs of boxes; P passes.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from .scores import top_indices

_SUPPRESSED = np.float32(-1)
OUTWARDS = np.array([-1, -1, 1, 1], np.float32)
# Boxes are taken a batch at a time, until enough are final. The limit bounds the pairs that a batch can have.
_FIRST_BATCH_PER_TOP = 4
_BATCH_LIMIT = 3072
_PAIRS_IN_CACHE = 1 << 14


class Pairs(NamedTuple):
    better: np.ndarray  # (E,), the lower index
    worse: np.ndarray  # (E,)
    overlaps: np.ndarray  # (E,), their IoU


def _near_runs(corners: np.ndarray, areas: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order (N,) of the boxes, and the starts and ends (2N,) of two runs in it for each, which hold its overlaps.

    Boxes whose IoU is above `threshold` have areas within that factor, and centres a fraction of a width apart. So they
    are sorted into bands by area and then by x, and each needs only a short run of its own band and one of the next.
    """
    ratio = 1.001 / max(threshold, 1e-6)  # a little too wide, so that rounding loses no pair
    x1, x2 = corners[:, 0].astype(np.float64), corners[:, 2]
    centres, reach = (x1 + x2) / 2, (x2 - x1) * ((ratio - 1) / 2)
    band_length = centres.max() - centres.min() + reach.max() + 1
    keys = np.floor(np.log(np.maximum(areas, 1e-12), dtype=np.float64) / math.log(ratio)) * band_length + centres
    order = keys.argsort()
    keys, reach = keys[order], reach[order]
    starts = np.concatenate([np.arange(1, len(keys) + 1), keys.searchsorted(keys + band_length - reach)])
    ends = keys.searchsorted(np.concatenate([keys + reach, keys + band_length + reach]), "right")
    return order, starts, np.maximum(starts, ends)


def _overlapping_pairs(corners: np.ndarray, members: np.ndarray, threshold: float) -> Pairs:
    """Each pair of `members`, which are indices into float32 corners (N, 4), whose IoU is above `threshold`, once."""
    corners = corners.take(members, 0)
    areas = (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])
    order, starts, ends = _near_runs(corners, areas, threshold)
    order = np.concatenate([order, order])  # a row for each run
    # With x1 and y1 negated, one minimum gives all four edges of an intersection.
    members, edges, areas = members.take(order), corners.take(order, 0) * OUTWARDS, areas.take(order)
    lengths = ends - starts
    totals = lengths.cumsum()
    cuts = totals.searchsorted(np.arange(_PAIRS_IN_CACHE, totals[-1], _PAIRS_IN_CACHE))
    found = []
    for runs in starmap(slice, pairwise([0, *cuts.tolist(), None])):
        counts = lengths[runs]
        others = (ends[runs] - counts.cumsum()).repeat(counts)
        others += np.arange(len(others))
        shared = edges[runs].repeat(counts, 0)
        np.minimum(shared, edges.take(others, 0), out=shared)
        # NumPy's maximum is five times as fast with an array of zeros as with one zero.
        inside = np.maximum(shared[:, 0] + shared[:, 2], np.zeros(len(others), np.float32))
        inside *= shared[:, 1] + shared[:, 3]
        unions = areas[runs].repeat(counts) + areas.take(others) - inside
        (close,) = (inside > unions * threshold).nonzero()
        first, second = members[runs].repeat(counts).take(close), members.take(others.take(close))
        found.append((np.minimum(first, second), np.maximum(first, second), inside.take(close) / unions.take(close)))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _survivors(entrants: np.ndarray, pairs: Pairs, thresholds: np.ndarray) -> np.ndarray:
    """Which `entrants` (P, N) of each pass greedy suppression keeps. All passes are settled together."""
    count = entrants.shape[1]
    by_pass = [(pairs.overlaps > threshold).nonzero()[0] for threshold in thresholds]
    better, worse = (
        np.concatenate([side.take(chosen) + number * count for number, chosen in enumerate(by_pass)])
        for side in (pairs.better, pairs.worse)
    )
    alive = entrants.flatten()
    while len(better):
        # A box that no other can still suppress is sure to stay, so the boxes that it suppresses are sure to go.
        sure = alive.copy()
        sure[worse] = False
        alive[worse.compress(sure.take(better))] = False
        (undecided,) = (alive.take(better) & alive.take(worse)).nonzero()
        better, worse = better.take(undecided), worse.take(undecided)
    return alive.reshape(entrants.shape)


def graded_nms(
    corners: np.ndarray, scores: np.ndarray, passes: Sequence[tuple[float, float]], top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and new scores of the best `top` of corners (N, 4), after passes of (threshold, weight).

    In each pass, a kept box suppresses the worse ones whose IoU with it is above the threshold. A box's score is
    multiplied by the highest weight of a pass that keeps it. So a strict pass at full weight keeps the first few boxes
    on different objects, and looser passes at lower weights let near copies in further down. A smaller `top` gives a
    prefix of a larger one.
    """
    corners, scores = np.ascontiguousarray(corners, np.float32), np.asarray(scores, np.float32)
    thresholds, weights = np.array(passes, np.float32).T
    alive = np.ones((len(passes), len(scores)), bool)
    graded = np.full(len(scores), _SUPPRESSED)
    best, cutoff = np.zeros(0, np.intp), _SUPPRESSED
    start, batch = 0, min(_FIRST_BATCH_PER_TOP * top, _BATCH_LIMIT)
    # A pass goes on while it could still lift the next box into the top.
    while top and start < len(scores) and (going := weights * scores[start] > cutoff).any():
        end = start + int(np.count_nonzero(scores[start : start + batch] * weights.max() > cutoff))
        entrants = alive[:, :end] & going[:, None]
        pairs = _overlapping_pairs(corners, entrants.any(0).nonzero()[0], thresholds[going].min())
        alive[:, :end] = _survivors(entrants, pairs, thresholds)
        graded[start:end] = np.where(alive[:, start:end], weights[:, None] * scores[start:end], _SUPPRESSED).max(0)
        best = top_indices(graded[:end], top)
        best = best[graded[best] > _SUPPRESSED]
        cutoff = graded[best[-1]] if len(best) == top else _SUPPRESSED
        start, batch = end, max(min(2 * batch, _BATCH_LIMIT), len(best) // 2)
    return best, graded[best]


def nms(corners: np.ndarray, threshold: float, top: int) -> np.ndarray:
    """Indices of the first `top` of corners (N, 4) that survive one pass."""
    return graded_nms(corners, np.ones(len(corners), np.float32), [(threshold, 1)], top)[0]
