"""Pairs a head graph's outputs by shape, and holds them against the description.

Axes: H, W the grid; A boxes a cell.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import FrcnnError
from .description import Head

# Backbones round and trim their grids differently, but never by half.
_GRID_SLACK_CELLS = 2.5
_GRID_SLACK_FRACTION = 0.1


class Contradiction(FrcnnError):
    """The graph's outputs do not fit its description."""


class Level(NamedTuple):
    scores: np.ndarray  # (H, W, A), of the foreground
    deltas: np.ndarray  # (H, W, 4A)


def _pair(maps: Sequence[np.ndarray], deltas_a_score: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Finest grid first. Levels with the same grid go by their boxes a cell, and then in the outputs' order."""
    by_grid = defaultdict(list)
    for values in maps:
        by_grid[values.shape[:2]].append(values)
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    for grid in sorted(by_grid, key=lambda grid: -grid[0] * grid[1]):
        group = sorted(by_grid[grid], key=lambda values: values.shape[2])
        if len(group) % 2:
            raise Contradiction("they are not pairs of a score map and a delta map")
        while group:
            scores = group.pop(0)
            misfits = [abs(values.shape[2] - deltas_a_score * scores.shape[2]) for values in group]
            pairs.append((scores, group.pop(misfits.index(min(misfits)))))
    return pairs


def _foreground(scores: np.ndarray, head: Head) -> np.ndarray:
    if head.score_channels == "single":
        return scores
    if head.score_channels == "interleaved":
        background, foreground = scores[..., 0::2], scores[..., 1::2]
    else:
        background, foreground = np.split(scores, 2, -1)
    if head.scores == "logits":
        return np.asarray(foreground - background)
    # The two channel orders have the same shape, and only this tells a wrong preset from the right one.
    if np.abs(background + foreground - 1).max(initial=0) > 0.02:
        raise Contradiction(f"read as {head.score_channels} probabilities, background and foreground do not sum to 1")
    return foreground


def read_levels(outputs: Sequence[np.ndarray], head: Head, padded: tuple[int, int]) -> list[Level]:
    """`padded` is the input's width and height."""
    if any(values.ndim != 4 or len(values) != 1 for values in outputs):
        raise Contradiction("a head graph returns only 4-D maps")
    maps = [values[0] if head.layout == "nhwc" else values[0].transpose(1, 2, 0) for values in outputs]
    pairs = _pair(maps, 4 if head.score_channels == "single" else 2)
    if len(pairs) != len(head.strides):
        raise Contradiction(
            f"they make {len(pairs)} levels, but the description has {len(head.strides)} (ANCHOR_STRIDES)"
        )
    for level, ((scores, deltas), stride) in enumerate(zip(pairs, head.strides, strict=True)):
        anchors = head.anchors
        count = len(anchors.sizes[level]) * len(anchors.ratios) if anchors else deltas.shape[2] // 4
        expected = (count if head.score_channels == "single" else 2 * count, 4 * count)
        if (scores.shape[2], deltas.shape[2]) != expected:
            raise Contradiction(
                f"{count} anchors a cell (ANCHOR_SIZES, ANCHOR_RATIOS) need {expected[0]} score and {expected[1]} "
                f"delta channels, but level {level} has {scores.shape[2]} and {deltas.shape[2]}"
            )
        for cells, side in zip(scores.shape[1::-1], padded, strict=True):
            if stride and abs(cells - side / stride) > max(_GRID_SLACK_CELLS, _GRID_SLACK_FRACTION * cells):
                raise Contradiction(
                    f"level {level} has {cells} cells for {side} pixels: not a stride of {stride} (ANCHOR_STRIDES)"
                )
    return [Level(_foreground(scores, head), deltas) for scores, deltas in pairs]
