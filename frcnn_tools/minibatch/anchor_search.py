"""Searches for anchors that cover a dataset's objects. Axes: R ratios, S sizes, N objects.

Sizes and ratios cost least to change, so they come first. Only where no choice of them reaches the goal is the stride
made finer, and then the image larger.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .. import limits
from ..boxes import sides
from ..config import Config
from ..files.images import original_scale
from .anchor_grid import AnchorGrid, anchor_grids
from .coverage import COVERED_IOU, Objects, overlaps_by_shape

GOAL = 0.9
# The mean over classes may be this much lower.
_CLASS_ALLOWANCE = 0.05
# A class of this many objects counts half, so that a stray label or two cannot steer the search.
_FEW_OBJECTS = 5
# Where the goal is out of reach, a cheaper choice may have this much less merit than the best.
_SLACK = 0.01
_SAMPLED_OBJECTS = 3000
# How many sizes and ratios to try, cheapest first.
_COUNTS = ((3, 3), (4, 3), (5, 3), (5, 5), (7, 5), (7, 7))
_SIZES = np.unique(np.round(2 ** np.arange(1, 14.1, 0.2)))
_TALL = (1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 14, 20, 30)
_WIDE = (0.03, 0.05, 0.07, 0.1, 0.14, 0.2, 0.25, 0.33, 0.4, 0.5, 0.65, 0.8)
_RATIOS = np.array([*_WIDE, 1, *_TALL])
# TFFRCNN rounds shapes at the size of a cell, and the other frameworks do not. A ratio must mean much the same to all.
_MOST_ROUNDING = 0.15
_ENLARGEMENTS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16)
# A size or ratio that adds less than this to the mean score is left out.
_LEAST_GAIN = 0.002


class _Choice(NamedTuple):
    config: Config
    merit: float


def _class_weights(classes: np.ndarray) -> np.ndarray:
    """Weights (N,) that sum to 1, and give each class about the same say."""
    weights = 1 / (np.bincount(classes)[classes] + _FEW_OBJECTS)
    return np.asarray(weights / weights.sum())


def merit(covered: np.ndarray, classes: np.ndarray) -> float:
    """GOAL if both the share of all objects (N,) and the mean over classes are high enough, and otherwise less.

    The first alone would hide the loss of a whole class, such as the platelets among red blood cells.
    """
    return float(np.minimum([covered.mean(), _class_weights(classes) @ covered + _CLASS_ALLOWANCE], GOAL).mean())


def _resolutions(objects: Objects, config: Config) -> Iterator[tuple[int, float]]:
    """Strides, and factors by which to enlarge the training scale, from the present ones to ever finer."""
    stride = min(grid.stride for grid in anchor_grids(config))
    yield stride, 1
    for coarser in (16, 8):
        if stride > coarser:
            stride = coarser
            yield stride, 1
    width, height = np.median(objects.image_sizes, 0)
    scale = original_scale(width, height, max(config.scales), config.max_size)
    longest = max(config.max_size, *config.scales)
    factors = [factor for factor in _ENLARGEMENTS if factor * longest <= limits.MAX_RESIZED_SIDE]
    # Shrinking an image less brings back its detail, which a finer stride does not.
    restoring = [factor for factor in factors[1:3] if factor * scale <= 1]
    yield from ((stride, factor) for factor in restoring)
    yield from ((min(stride, 4), factor) for factor in factors[len(restoring) :])


def _near(choices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sorted `choices` within the range of `values`, and one more on each side."""
    low, high = np.searchsorted(choices, [values.min(), values.max()])
    return choices[max(low - 1, 0) : high + 1]


def _candidates(objects: Objects, stride: int, rounds_up: bool) -> AnchorGrid:
    """Every size and ratio worth trying."""
    widths, heights = sides(objects.boxes).T
    shapes = sides(AnchorGrid((stride,), tuple(_RATIOS), stride).first_cell)
    exact = stride * np.column_stack([_RATIOS**-0.5, _RATIOS**0.5])
    ratios = _RATIOS[(np.abs(shapes / exact - 1) <= _MOST_ROUNDING).all(1)]
    sizes = _near(_SIZES[stride <= _SIZES], np.sqrt(widths * heights))
    return AnchorGrid(tuple(sizes.tolist()), tuple(_near(ratios, heights / widths).tolist()), stride, rounds_up)


def _improve(scores: np.ndarray, chosen: list[int]) -> list[int]:
    """Swaps each chosen row of `scores` (rows, N) in turn for the one that does most beside the others."""
    chosen = chosen.copy()
    for place in range(len(chosen)):
        others = scores[chosen[:place] + chosen[place + 1 :]].max(0, initial=0)
        chosen[place] = int(np.maximum(scores, others).sum(1).argmax())
    return chosen


def _prune(scores: np.ndarray, chosen: list[int]) -> list[int]:
    kept = sorted(set(chosen))
    for row in kept.copy():
        others = [other for other in kept if other != row]
        if others and (scores[kept].max(0) - scores[others].max(0)).mean() < _LEAST_GAIN:
            kept = others
    return kept


def _select(scores: np.ndarray, size_count: int, ratio_count: int) -> tuple[list[int], list[int]]:
    """The ratios and sizes whose every pairing gives the highest mean of `scores` (R, S, N), by local search."""

    def spread(favourites: np.ndarray, count: int) -> list[int]:
        return [int(row) for row in np.quantile(favourites, (np.arange(count) + 0.5) / count)]

    ratios = spread(scores.max(1).argmax(0), ratio_count)
    sizes = spread(scores.max(0).argmax(0), size_count)
    for _ in range(4):
        sizes = _improve(scores[ratios].max(0), sizes)
        ratios = _improve(scores[:, sizes].max(1), ratios)
    sizes = _prune(scores[ratios].max(0), sizes)
    return _prune(scores[:, sizes].max(1), ratios), sizes


def _choices(objects: Objects, config: Config) -> Iterator[_Choice]:
    """The best anchors of each number at each resolution, cheapest first."""
    for stride, factor in dict.fromkeys(_resolutions(objects, config)):
        scales = tuple(round(factor * side) for side in config.scales)
        enlarged = replace(config, scales=scales, max_size=round(factor * config.max_size), anchor_strides=(stride,))
        scaled = objects.at_training_scale(enlarged)
        scaled = scaled.take(np.random.default_rng(0).permutation(len(scaled.boxes))[:_SAMPLED_OBJECTS])
        grid = _candidates(scaled, stride, config.anchor_grid_rounding == "ceil")
        overlaps = overlaps_by_shape(scaled, grid).reshape(len(grid.ratios), len(grid.sizes), -1)
        covers = overlaps >= COVERED_IOU
        # Covering an object counts most, and fitting it more closely decides between equals.
        weights = (1 + len(scaled.classes) * _class_weights(scaled.classes)) / 2
        scores = ((covers + overlaps) * weights).astype(np.float32)
        for counts in _COUNTS:
            ratios, sizes = _select(scores, *counts)
            anchors = {
                "anchor_sizes": tuple(grid.sizes[row] for row in sizes),
                "anchor_ratios": tuple(grid.ratios[row] for row in ratios),
            }
            yield _Choice(replace(enlarged, **anchors), merit(covers[ratios][:, sizes].max((0, 1)), scaled.classes))


def suggest_config(objects: Objects, config: Config) -> Config:
    """`config` with the cheapest anchors, stride and scale that reach GOAL, or else come near the best there is."""
    tried = []
    for choice in _choices(objects, config):
        if choice.merit >= GOAL:
            return choice.config
        tried.append(choice)
    best = max(choice.merit for choice in tried)
    return next(choice.config for choice in tried if choice.merit >= best - _SLACK)
