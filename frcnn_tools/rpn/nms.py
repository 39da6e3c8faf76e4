"""Non-maximum suppression, by ONNX Runtime's operator, which stops as soon as it has enough boxes."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from .scores import top_indices

_SUPPRESSED = -1.0
_FIRST_PASS_SHARE = 0.75


@cache
def _session() -> onnxruntime.InferenceSession:
    """nms.onnx is that one operator; tests/rpn/test_nms.py holds its source."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(Path(__file__).with_name("nms.onnx"), options, ["CPUExecutionProvider"])


def nms(corners: np.ndarray, threshold: float, top: int) -> np.ndarray:
    """Indices of the first `top` survivors of continuous corners (N, 4), best first. IoU > `threshold` suppresses."""
    feeds = {
        "boxes": corners[None],
        "scores": np.arange(len(corners), 0, -1, dtype=np.float32)[None, None],
        "top": np.array([top], np.int64),
        "threshold": np.array([threshold], np.float32),
    }
    return np.asarray(_session().run(None, feeds)[0][:, 2])


def _grade(
    corners: np.ndarray, scores: np.ndarray, passes: Sequence[tuple[float, float]], first_top: int, top: int
) -> tuple[np.ndarray, float]:
    """New scores (N,), and the cutoff above which they are all final. A full pass cuts the later ones short."""
    graded, cutoff = np.full(len(scores), _SUPPRESSED, np.float32), _SUPPRESSED
    for number, (threshold, weight) in enumerate(passes):
        weighted, enough = scores * weight, top if number else first_top
        kept = nms(corners[: np.count_nonzero(weighted >= cutoff)], threshold, enough)
        graded[kept] = np.maximum(graded[kept], weighted[kept])
        if len(kept) == enough:
            cutoff = weighted[kept[-1]]
    return graded, cutoff


def graded_nms(
    corners: np.ndarray, scores: np.ndarray, passes: Sequence[tuple[float, float]], top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and new scores of the best `top` boxes, given best first, after several passes of (threshold, weight).

    A strict pass at full weight keeps the first few boxes on different objects, and looser passes at lower weights let
    near copies in further down. A smaller `top` gives a prefix of a larger one.
    """
    # Time grows with the square of the boxes kept. The middle pass keeps most of the result, and the others usually
    # make up the rest, so it goes first and stops early. The result does not depend on this.
    middle = len(passes) // 2
    passes = [*passes[middle:], *passes[:middle]]
    first_top = math.ceil(_FIRST_PASS_SHARE * top) if middle else top
    graded, cutoff = _grade(corners, scores, passes, first_top, top)
    if first_top < top and cutoff > _SUPPRESSED and np.count_nonzero(graded > cutoff) < top:
        graded, _ = _grade(corners, scores, passes, top, top)
    survivors = np.flatnonzero(graded > _SUPPRESSED)
    best = survivors[top_indices(graded[survivors], top)]
    return best, graded[best]
