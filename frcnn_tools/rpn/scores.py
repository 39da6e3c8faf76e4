"""Arithmetic on scores, and ranking by them."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Scores (N,) from 0 to 1, without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def scores_by_rank(count: int) -> np.ndarray:
    """Stand-in scores (N,) that keep the order of a file that has none."""
    return np.linspace(1, 0, count + 2, dtype=np.float32)[1:-1]


def float_ranks(values: np.ndarray) -> np.ndarray:
    """int64 (N,) in the order of the values as float32, in which neighbouring floats differ by one."""
    bits = values.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    # Negative floats count the other way.
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Of the `count` highest float32 scores, best first; of equal scores, the lower index first."""
    cut = len(scores) - count
    chosen = np.flatnonzero(scores >= (np.partition(scores, cut)[cut] if cut > 0 else -np.inf))
    # One integer holds the score's rank and the index: a plain sort of those is several times as fast as a stable one.
    keys = chosen - (float_ranks(scores[chosen]) << 32)
    keys.sort()
    return np.asarray(keys[:count] & 0xFFFFFFFF)


def strictly_falling(values: np.ndarray) -> np.ndarray:
    """float32 (N,), each value lowered as little as possible to lie below the one before."""
    steps = np.arange(len(values))
    ranks = np.minimum.accumulate(float_ranks(values) + steps) - steps
    return np.asarray(np.copysign(np.abs(ranks).astype(np.int32).view(np.float32), ranks), np.float32)
