"""Non-maximum suppression, by ONNX Runtime's operator, which stops as soon as it has enough boxes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime


@cache
def _session() -> onnxruntime.InferenceSession:
    """nms.onnx is that one operator; tests/proposals/test_nms.py holds its source."""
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


def graded_nms(
    corners: np.ndarray, scores: np.ndarray, passes: Sequence[tuple[float, float]], top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and new scores of the best `top` boxes, given best first, after several passes of (threshold, weight).

    A strict pass at full weight keeps the first few boxes on different objects, and looser passes at lower weights let
    near copies in further down. A smaller `top` gives a prefix of a larger one.
    """
    graded = np.full(len(scores), -1, np.float32)
    cutoff = np.float32(0)
    # The loosest pass is the quickest to fill `top`, and the others can then skip the boxes that score below its last.
    for threshold, weight in sorted(passes, reverse=True):
        weighted = scores * weight
        kept = nms(corners[: np.count_nonzero(weighted >= cutoff)], threshold, top)
        graded[kept] = np.maximum(graded[kept], weighted[kept])
        if len(kept) == top:
            cutoff = weighted[kept[-1]]
    survivors = np.flatnonzero(graded >= 0)
    best = survivors[np.argsort(-graded[survivors], kind="stable")[:top]]
    return best, graded[best]
