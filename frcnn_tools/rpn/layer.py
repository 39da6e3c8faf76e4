"""The one proposal layer: top-k, decode, clip, drop small boxes, NMS, top-k.

Boxes stay continuous throughout. An inclusive convention is the same thing with x2 and y2 one lower, so it only
changes how boxes are clipped and restored. Axes: H, W the grid; A boxes a cell; N candidates.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ..boxes import FAR_CORNER, clip, decode, from_continuous, to_continuous
from .anchors import grid_anchors
from .description import Head, Selection
from .levels import Contradiction, Level
from .nms import OUTWARDS, graded_nms
from .preprocess import Geometry
from .proposer import Proposals
from .scores import sigmoid, top_indices


def _clip(corners: np.ndarray, head: Head, size: tuple[int, int]) -> np.ndarray:
    if head.boxes == "continuous":
        return clip(corners, size[0] + 1, size[1] + 1)
    return to_continuous(clip(corners if head.boxes == "inclusive-wide" else corners - FAR_CORNER, *size))


def _candidates(
    scores: np.ndarray, deltas: np.ndarray, anchors: np.ndarray, head: Head, selection: Selection, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Corners (K, 4) and probabilities (K,) for NMS, best first, from scores (N,) and deltas and anchors (4, N).

    Decodes only as many boxes as it needs.
    """
    min_size = selection.min_size * (geometry.scale[0] if selection.min_size_first else 1)
    wanted = selection.pre_nms_top
    count = 2 * wanted if selection.min_size_first and min_size else wanted
    while True:
        best = top_indices(scores, count)
        starts, moves = anchors.take(best, 1).T, deltas.take(best, 1).T
        decoded = decode(starts, moves) if head.anchors else starts + moves * OUTWARDS
        corners = _clip(decoded, head, geometry.size)
        shortest = np.minimum(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        kept = np.flatnonzero((shortest >= min_size) & (shortest > 0))[:wanted]
        if not selection.min_size_first or len(kept) == wanted or len(best) == len(scores):
            # A YOLO compares its boxes before it clips them.
            corners = decoded if head.outputs == "yolo" else corners
            return corners.T.take(kept, 1).T, as_probabilities(scores[best[kept]], head.scores)
        count *= 4


def as_probabilities(scores: np.ndarray, kind: str) -> np.ndarray:
    if kind == "logits":
        return sigmoid(scores)
    if not ((scores >= 0) & (scores <= 1.001)).all():
        raise Contradiction(
            f"its scores run from {scores.min():.3g} to {scores.max():.3g}, so they are no probabilities"
        )
    return np.asarray(np.minimum(scores, 1))


def _groups(
    levels: Sequence[Level], head: Head, selection: Selection, geometry: Geometry
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The candidates of each level, or of all together."""
    anchors = grid_anchors(head, tuple(level.scores.shape for level in levels), geometry.padded)
    scores = np.concatenate([level.scores.ravel() for level in levels], dtype=np.float32)
    if not np.isfinite(scores).all():
        raise Contradiction("its scores are not all finite")
    # A row for each coordinate is how an NCHW map lies already, and several times as fast to work on.
    deltas = np.concatenate([level.deltas.reshape(-1, 4).T for level in levels], 1, np.empty_like(anchors))
    ends = accumulate(level.scores.size for level in levels) if selection.per_level else [len(scores)]
    return [
        _candidates(scores[start:end], deltas[:, start:end], anchors[:, start:end], head, selection, geometry)
        for start, end in pairwise([0, *ends])
    ]


def _merged(
    groups: Sequence[tuple[np.ndarray, np.ndarray]], head: Head, geometry: Geometry, top: int | None
) -> Proposals:
    """The best of all groups, as inclusive boxes at the image's own scale."""
    corners, scores = groups[0]
    if len(groups) > 1:
        corners, scores = (np.concatenate(parts) for parts in zip(*groups, strict=True))
        best = top_indices(scores, top or len(scores))
        corners, scores = corners.take(best, 0), scores[best]
    scale = np.array(geometry.scale * 2, np.float32)
    boxes = from_continuous(corners / scale) if head.boxes == "continuous" else from_continuous(corners) / scale
    return Proposals(boxes, scores)


def find_candidates(levels: Sequence[Level], head: Head, selection: Selection, geometry: Geometry) -> Proposals:
    """All that `select_proposals` would give to NMS."""
    return _merged(_groups(levels, head, selection, geometry), head, geometry, None)


def select_proposals(
    levels: Sequence[Level], head: Head, selection: Selection, geometry: Geometry, top: int
) -> Proposals:
    """Inclusive boxes (N, 4) at the image's own scale and scores (N,) from 0 to 1, best first."""
    groups = [suppress(*group, selection, top) for group in _groups(levels, head, selection, geometry)]
    return _merged(groups, head, geometry, top)


def suppress(corners: np.ndarray, scores: np.ndarray, selection: Selection, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The last step of every method: NMS of candidates (N, 4), best first, and then the least score."""
    entering = np.count_nonzero(scores >= selection.min_score)
    kept, graded = graded_nms(corners[:entering], scores[:entering], selection.nms, top)
    passing = np.count_nonzero(graded >= selection.min_score)
    return corners.T.take(kept[:passing], 1).T, graded[:passing]
