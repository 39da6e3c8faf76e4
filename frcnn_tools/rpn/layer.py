"""The one proposal layer: top-k, decode, clip, drop small boxes, NMS, top-k.

Boxes stay continuous throughout. An inclusive convention is the same thing with x2 and y2 one lower, so it only
changes how boxes are clipped and restored. Axes: H, W the grid; A boxes a cell; N candidates.
"""

from collections.abc import Sequence

import numpy as np

from ..boxes import FAR_CORNER, clip, decode, from_continuous, to_continuous
from .anchors import grid_anchors
from .description import Head, Selection
from .levels import Contradiction, Level
from .nms import graded_nms
from .preprocess import Geometry
from .scores import sigmoid, top_indices

_OUTWARDS = np.array([-1, -1, 1, 1], np.float32)


def _clip(corners: np.ndarray, head: Head, size: tuple[int, int]) -> np.ndarray:
    if head.boxes == "continuous":
        return clip(corners, size[0] + 1, size[1] + 1)
    return to_continuous(clip(corners if head.boxes == "inclusive-wide" else corners - FAR_CORNER, *size))


def _candidates(
    levels: Sequence[Level], anchors: Sequence[np.ndarray], head: Head, selection: Selection, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Corners (N, 4) and raw scores (N,) for NMS, best first. Decodes only as many boxes as it needs."""
    scores = np.concatenate([level.scores.ravel() for level in levels], dtype=np.float32)
    all_deltas = np.concatenate([level.deltas.reshape(-1, 4) for level in levels], dtype=np.float32)
    all_anchors = np.concatenate(anchors)
    if not np.isfinite(scores).all():
        raise Contradiction("its scores are not all finite")
    min_size = selection.min_size * (geometry.scale[0] if selection.min_size_first else 1)
    wanted = selection.pre_nms_top
    count = 2 * wanted if selection.min_size_first and min_size else wanted
    while True:
        best = top_indices(scores, count)
        starts, deltas = all_anchors.take(best, 0), all_deltas.take(best, 0)
        corners = _clip(decode(starts, deltas) if head.anchors else starts + deltas * _OUTWARDS, head, geometry.size)
        shortest = np.minimum(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        kept = np.flatnonzero((shortest >= min_size) & (shortest > 0))[:wanted]
        if not selection.min_size_first or len(kept) == wanted or len(best) == len(scores):
            return corners.take(kept, 0), scores[best[kept]]
        count *= 4


def as_probabilities(scores: np.ndarray, kind: str) -> np.ndarray:
    if kind == "logits":
        return sigmoid(scores)
    if not ((scores >= 0) & (scores <= 1.001)).all():
        raise Contradiction(
            f"its scores run from {scores.min():.3g} to {scores.max():.3g}, so they are no probabilities"
        )
    return np.asarray(np.minimum(scores, 1))


def select_proposals(
    levels: Sequence[Level], head: Head, selection: Selection, geometry: Geometry, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Inclusive boxes (N, 4) at the image's own scale and scores (N,) from 0 to 1, best first."""
    anchors = grid_anchors(head, tuple(level.scores.shape for level in levels), geometry.padded)
    groups = [slice(number, number + 1) for number in range(len(levels))] if selection.per_level else [slice(None)]
    all_corners, all_scores = [], []
    for group in groups:
        corners, raw = _candidates(levels[group], anchors[group], head, selection, geometry)
        kept, scores = graded_nms(corners, as_probabilities(raw, head.scores), selection.nms, top)
        all_corners.append(corners[kept])
        all_scores.append(scores)
    scores = np.concatenate(all_scores)
    best = top_indices(scores, top)
    best = best[scores[best] >= selection.min_score]
    corners, scale = np.concatenate(all_corners)[best], np.array(geometry.scale * 2, np.float32)
    boxes = from_continuous(corners / scale) if head.boxes == "continuous" else from_continuous(corners) / scale
    return boxes, scores[best]
