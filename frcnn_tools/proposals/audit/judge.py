"""Learns, on the dataset itself, to tell faults that were planted in its labels from what they normally look like.

So the audit needs no fixed idea of a model's scores, or of which objects a dataset cares about.
Axes: N cases, F features.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ...rpn.scores import sigmoid

# Before any evidence, this share of images is taken to have each kind of fault.
_FAULTY_SHARE = 0.1
_RIDGE = 1.0
_LEAST_SPREAD = 0.1
_ROUNDS = 6


def logit(scores: np.ndarray) -> np.ndarray:
    """Finite even for scores of 0 and 1."""
    return np.asarray(np.log((scores + 1e-3) / (1 - scores + 1e-3)))


def mean_and_spread(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (F,) and standard deviation (F,) of rows (N, F), which are 0 if there are none."""
    mean = rows.sum(0) / max(len(rows), 1)
    return mean, np.sqrt(((rows - mean) ** 2).sum(0) / max(len(rows), 1))


class Cases(NamedTuple):
    """Places in one image that may be faulty."""

    guess: np.ndarray  # (N,) log odds by a rule of thumb, which is all that a tiny dataset has
    features: np.ndarray  # (N, F), which correct the guess
    planted: np.ndarray  # (N,) bool; the others are the labels as they stand


def _regress(
    points: np.ndarray, guess: np.ndarray, planted: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The coefficients (F,) of a logistic regression, whose ridge holds it near the guess."""

    def loss_and_slope(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = guess + points @ coefficients
        softplus = np.logaddexp(0, log_odds)
        loss = weights @ (softplus - planted * log_odds) + _RIDGE / 2 * coefficients @ coefficients
        return loss, (weights * (np.exp(log_odds - softplus) - planted)) @ points + _RIDGE * coefficients

    return np.asarray(minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", tol=1e-6).x)


class Judge:
    def __init__(self, images: Sequence[Cases]) -> None:
        guess, features, planted = map(np.concatenate, zip(*images, strict=True))
        owners = np.repeat(np.arange(len(images)), [len(cases.guess) for cases in images])
        self._mean, self._spread = mean_and_spread(features)
        points = self._standardized(features)
        # Each image's planted faults count as one, so that a few crowded images do not decide everything.
        planted_weights = 1 / np.maximum(np.bincount(owners, planted), 1)[owners]
        weights = np.where(planted, planted_weights, 1)
        self._prior = np.log(_FAULTY_SHARE * len(images) / max(weights[planted].sum(), 1))
        self._coefficients = np.zeros(points.shape[1])
        for _ in range(_ROUNDS):
            self._coefficients = _regress(points, guess, planted, weights, self._coefficients)
            # An image that seems to have a real fault says less about what is normal.
            odds = np.exp(np.minimum(guess + points @ self._coefficients + self._prior, 20)) * ~planted
            weights = np.where(planted, planted_weights, 1 / (1 + 3 * np.bincount(owners, odds)[owners]))

    def _standardized(self, features: np.ndarray) -> np.ndarray:
        return np.column_stack([(features - self._mean) / (self._spread + _LEAST_SPREAD), np.ones(len(features))])

    def __call__(self, cases: Cases) -> np.ndarray:
        """A score (N,) from 0 to 1 for each case, comparable between the kinds of fault."""
        return sigmoid(cases.guess + self._standardized(cases.features) @ self._coefficients + self._prior)
