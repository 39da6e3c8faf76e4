"""How boxes look to the default model's trunk, and whether they look like the objects that a dataset labels.

Axes: N boxes, D channels of the trunk's maps at strides 8 and 16.
"""

from functools import cache

import numpy as np
import onnx

from ...boxes import to_continuous
from ...files.images import original_scale, resize_smoothly
from ...rpn.graph import model_path
from ...rpn.trunk import Trunk
from .judge import mean_and_spread

_SHORT_SIDE, _MAX_SIDE, _SIDE_MULTIPLE = 320, 960, 32
_FOLDS = 4
_RIDGE, _SHARPNESS, _LEAST_SPREAD = 0.5, 2, 0.3


@cache
def _trunk() -> Trunk:
    return Trunk(onnx.load(model_path("default")))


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


def describe(pixels: np.ndarray, size: tuple[int, int], boxes: np.ndarray) -> np.ndarray:
    """The looks (N, D) of boxes (N, 4) in an image whose full `size` is (width, height): the maps' means in each."""
    width, height = (max(1, round(side * scale_needed(*size) / _SIDE_MULTIPLE)) * _SIDE_MULTIPLE for side in size)
    maps, corners = _trunk()([resize_smoothly(pixels, (width, height))])[1:], to_continuous(boxes) / (*size, *size)
    return np.asarray(np.sqrt(np.hstack([_means(features[0], corners) for features in maps])), np.float16)


class Likeness:
    """A kernel ridge regression that tells the looks of labelled objects from those of other confident proposals.

    Images fall into folds by their numbers, and each is judged by a fit to the other folds. Otherwise the regression
    would learn by heart that an overlooked object has no label.
    """

    def __init__(self, looks: np.ndarray, labelled: np.ndarray, images: np.ndarray) -> None:
        """Each of the looks (N, D) is labelled (N,) or not, and comes from one of the numbered images (N,)."""
        self._mean, self._spread = mean_and_spread(looks.astype(np.float32))
        self._examples = self.directions(looks)
        kernel = self._kernel(self._examples) + _RIDGE * np.eye(len(looks), dtype=np.float32)
        wanted = (labelled - mean_and_spread(labelled)[0]).astype(np.float32)
        self._weights = np.zeros((_FOLDS, len(looks)), np.float32)
        for fold, weights in enumerate(self._weights):
            rows = images % _FOLDS != fold
            weights[rows] = np.linalg.solve(kernel[np.ix_(rows, rows)], wanted[rows])

    def directions(self, looks: np.ndarray) -> np.ndarray:
        """Unit vectors (N, D), whose products tell how alike two boxes are beside the dataset's others."""
        points = (looks.astype(np.float32) - self._mean) / (self._spread + _LEAST_SPREAD)
        return np.asarray(points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-6))

    def _kernel(self, directions: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(_SHARPNESS * (directions @ self._examples.T - 1)))

    def __call__(self, directions: np.ndarray, image: int) -> np.ndarray:
        """For one image's directions (N, D), a number (N,) that is higher the more they are like labelled objects."""
        return np.asarray(self._kernel(directions) @ self._weights[image % _FOLDS])
