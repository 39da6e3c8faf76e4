"""Whether boxes look like the objects that a dataset labels. Axes: N boxes, D numbers of a look."""

import numpy as np

from .judge import mean_and_spread

_FOLDS = 4
_RIDGE, _SHARPNESS, _LEAST_SPREAD = 0.5, 2, 0.3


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
