"""How boxes look to the default model: to its backbone, and to its queries, which know everyday things by class.

Axes: N boxes, Q queries.
"""

from functools import cache

import numpy as np
import onnx
import onnxruntime
from scipy.special import softmax

from ...boxes import from_continuous, iou, to_continuous
from ...files.images import original_scale, resize_smoothly
from ...rpn.graph import model_path
from ...rpn.nms import OUTWARDS
from ...rpn.trunk import QUERIES, STAGES, session_for

# Larger than the model proposes at, since it is small objects that are hard to tell.
_SHORT_SIDE, _MAX_SIDE, _SIDE_MULTIPLE = 448, 768, 32
# Brings the queries' numbers to about the spread of the backbone's.
_QUERY_GAIN = 3


@cache
def _session() -> onnxruntime.InferenceSession:
    return session_for(onnx.load(model_path("default")), STAGES[1:], QUERIES)


def scale_needed(width: int, height: int) -> float:
    return original_scale(width, height, _SHORT_SIDE, _MAX_SIDE)


def _coverage(starts: np.ndarray, ends: np.ndarray, cells: int) -> np.ndarray:
    """The share (N, cells) of each span that falls in each cell of an axis. Spans are fractions of the axis."""
    edges = np.linspace(0, 1, cells + 1)
    return np.asarray(np.diff(((edges - starts[:, None]) / (ends - starts)[:, None]).clip(0, 1), axis=1))


def _means(features: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The mean (N, C) of a map (H, W, C) within corners (N, 4), which are fractions of its sides."""
    rows, columns, channels = features.shape
    x1, y1, x2, y2 = corners.T
    weights = _coverage(y1, y2, rows)[:, :, None] * _coverage(x1, x2, columns)[:, None]
    means = weights.reshape(-1, rows * columns).astype(np.float32) @ features.reshape(-1, channels).astype(np.float32)
    return np.asarray(means)


def describe(pixels: np.ndarray, size: tuple[int, int], boxes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Three looks (N, D), each with a D of its own, of boxes (N, 4) in an image whose full `size` is (width, height).

    They are the backbone's means in each box, and the classes and the embeddings of the queries that fit it.
    """
    width, height = (max(1, round(side * scale_needed(*size) / _SIDE_MULTIPLE)) * _SIDE_MULTIPLE for side in size)
    outputs = _session().run(None, {"image": resize_smoothly(pixels, (width, height))[None]})
    *maps, scores, distances, logits, embeddings = (values[0] for values in outputs)
    corners = to_continuous(boxes) / (*size, *size)
    backbone = np.sqrt(np.hstack([_means(features, corners) for features in maps]))

    # A query's own box comes before its alternatives, and its last class is "no object".
    scores, distances = scores.reshape(len(logits), -1)[:, 0], distances.reshape(len(logits), -1)[:, :4]
    classes = softmax(logits[:, :-1], axis=1)
    query_boxes = from_continuous(distances * OUTWARDS * np.tile(np.divide(size, (width, height)), 2))
    fits = iou(boxes, query_boxes) ** 5 * scores**0.7
    fits /= fits.sum(1, keepdims=True) + 1e-3
    looks = (backbone, _QUERY_GAIN * (fits @ classes) ** 0.25, _QUERY_GAIN * fits @ embeddings)
    return tuple(look.astype(np.float16) for look in looks)
