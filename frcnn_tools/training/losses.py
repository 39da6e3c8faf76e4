"""The dense loss: task-aligned assignment, quality focal loss and generalised IoU.

Axes: B images, A boxes a cell, L boxes of all levels, G objects of all images, K candidate boxes an object.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .head import EDGE_SLACK, LEVELS, MAX_LOG_DISTANCE, Level
from .views import View

POSITIVES_AN_OBJECT = 10
# An object is taught to levels whose sizes are within this many octaves of its own, and there to the nearest shapes.
_OCTAVES = 1.2
_NEAREST_SHAPES_SHARE = 0.3
# A box that fits an object without being one of its positives is still a useful proposal, at this share of the score.
_RUNNER_UP_SHARE = 0.4
_USELESS_IOU, _PERFECT_IOU = 0.4, 0.95
_BOX_WEIGHT = 1.4
_FEW_OBJECTS, _CROWD_DISCOUNT = 4, 0.7


class Targets(NamedTuple):
    """What a batch should give, as far as that is known before the head has run."""

    corners: Tensor  # (G, 4)
    trust: Tensor  # (G,)
    candidates: Tensor  # (G, K) indices into B x L
    eligible: Tensor  # (G, K) bool: whether it may be a positive
    cells: Tensor  # (G, K, 3): the middle's x and y, and the stride
    taught: Tensor  # (B x L,): how much a box that finds no object counts as background, from 0 to 1
    weights: Tensor  # (B x L,)


def _grid(view: View, level: Level) -> np.ndarray:
    """Columns and rows."""
    return np.asarray(-(-np.array(view.pixels.shape[1::-1]) // level.stride))


def _in_range(sides: np.ndarray, level: Level) -> np.ndarray:
    """Whether (G,) objects of these widths and heights (G, 2) are the level's to find."""
    larger = np.log2(sides).mean(1) - np.log2(level.sizes).mean()
    return np.asarray(((larger > -_OCTAVES) | (level is LEVELS[0])) & ((larger < _OCTAVES) | (level is LEVELS[-1])))


def _taught(view: View, level: Level) -> np.ndarray:
    """(H x W x A,)."""
    has_objects = _in_range(view.objects[:, 2:4] - view.objects[:, :2], level).any()
    grid = np.full((*_grid(view, level)[::-1], len(level.shapes)), 1 if has_objects else view.completeness, np.float32)
    for x1, y1, x2, y2 in (view.ignored / level.stride).tolist():
        # What is far smaller than a cell says nothing about that cell's boxes.
        if level is LEVELS[0] or (x2 - x1) * (y2 - y1) > 0.5:
            grid[int(y1) : int(np.ceil(y2)), int(x1) : int(np.ceil(x2))] = 0
    return grid.ravel()


def _suited(sides: np.ndarray, level: Level) -> np.ndarray:
    """Which of a cell's boxes (G, A) are for objects of these widths and heights (G, 1, 2)."""
    ranks = np.abs(np.log2(sides / level.shapes)).sum(-1).argsort(1).argsort(1)
    return np.asarray(_in_range(sides[:, 0], level)[:, None] & (ranks < _NEAREST_SHAPES_SHARE * len(level.shapes)))


def _candidates(corners: np.ndarray, level: Level, grid: np.ndarray) -> list[np.ndarray]:
    """Indices within the level, `eligible` and `cells`, for the boxes of the cells round each object's middle.

    The cost then grows with the objects, and not with G x L.
    """
    middles, sides = (corners[:, None, :2] + corners[:, None, 2:]) / 2, corners[:, None, 2:] - corners[:, None, :2]
    count, reach = len(level.shapes), 2 if level.stride < 16 else 1
    window = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    wanted = (middles // level.stride).astype(np.int64) + window
    cell = wanted.clip(0, grid - 1)
    centres = (cell + 0.5) * level.stride
    inside = ((cell == wanted) & (np.abs(centres - middles) <= np.maximum(sides, level.stride) / 2)).all(-1)
    return [
        (cell @ (1, grid[0])).repeat(count, 1) * count + np.tile(np.arange(count), len(window)),
        inside.repeat(count, 1) & np.tile(_suited(sides, level), len(window)),
        np.dstack([centres, np.full(cell.shape[:2], level.stride)]).astype(np.float32).repeat(count, 1),
    ]


def targets_of(views: Sequence[View]) -> Targets:
    counts = np.array([len(view.objects) for view in views])
    objects = np.concatenate([view.objects for view in views], dtype=np.float32)
    taught = np.stack([np.concatenate([_taught(view, level) for level in LEVELS]) for view in views])
    first, by_level = np.repeat(np.arange(len(views)), counts)[:, None] * taught.shape[1], []
    for level in LEVELS:
        grid = _grid(views[0], level)
        indices, *rest = _candidates(objects[:, :4], level, grid)
        by_level.append([first + indices, *rest])
        first = first + grid.prod() * len(level.shapes)
    # A crowded image counts for more than a sparse one, but not in proportion.
    weights = np.maximum(counts, _FEW_OBJECTS) ** -_CROWD_DISCOUNT
    weights = np.repeat(weights / max(1.0, weights @ counts), taught.shape[1]).astype(np.float32)
    joined = (np.concatenate(arrays, 1) for arrays in zip(*by_level, strict=True))
    return Targets(*map(torch.from_numpy, (objects[:, :4], objects[:, 4], *joined, taught.ravel(), weights)))


def _decode(outputs: Tensor, cells: Tensor) -> Tensor:
    """Corners (..., 4) from the head's outputs (..., 5) at `cells` (..., 3)."""
    distances = (outputs[..., 1:].clamp(max=MAX_LOG_DISTANCE).exp() - EDGE_SLACK) * cells[..., 2:]
    return torch.cat([cells[..., :2] - distances[..., :2], cells[..., :2] + distances[..., 2:]], -1)


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of continuous corners (..., 4), broadcast against each other."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    shared = area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared + 1e-9
    hull = area(a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])) + 1e-9
    return shared / union, shared / union - 1 + union / hull


def _assign(outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """The score (G, K) that each candidate should have, and how much its box counts (G, K): 0 unless a positive."""
    guesses = outputs[targets.candidates]
    iou = _overlaps(_decode(guesses, targets.cells), targets.corners[:, None])[0].clamp(min=0.01)
    fit = ((iou - _USELESS_IOU) / (_PERFECT_IOU - _USELESS_IOU)).clamp(0, 1)
    alignment = guesses[..., 0].sigmoid().sqrt() * iou**6 * targets.eligible
    iou *= (alignment >= alignment.topk(POSITIVES_AN_OBJECT).values[:, -1:]) & targets.eligible
    # A box that several objects want goes to the one that it fits best.
    best = outputs.new_zeros(len(outputs)).scatter_reduce(0, targets.candidates.ravel(), iou.ravel(), "amax")
    iou *= iou == best[targets.candidates]
    alignment *= iou > 0
    peak = iou.amax(1) / (alignment.amax(1) + 1e-30)
    trust = targets.trust[:, None]
    return trust * (alignment * peak[:, None]).maximum(_RUNNER_UP_SHARE * fit), trust * iou


def dense_loss(levels: Sequence[Tensor], targets: Targets) -> Tensor:
    """`levels` are the head's outputs (B, H, W, A, 5)."""
    outputs = torch.cat([level.flatten(1, 3) for level in levels], 1).flatten(0, 1)
    wanted, box_weights = _assign(outputs.detach(), targets)
    owners, slots = box_weights.nonzero(as_tuple=True)
    positives = targets.candidates[owners, slots]
    giou = _overlaps(
        _decode(outputs.index_select(0, positives), targets.cells[owners, slots]), targets.corners[owners]
    )[1]
    box_loss = (targets.weights[positives] * box_weights[owners, slots] * (1 - giou)).sum()

    logits = outputs[:, 0].contiguous()
    quality = torch.zeros_like(logits).scatter_reduce(0, targets.candidates.ravel(), wanted.ravel(), "amax")
    focus = (logits.sigmoid() - quality) ** 2 * targets.weights * targets.taught.maximum(quality > 0)
    score_loss = (focus * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")).sum()
    return score_loss + _BOX_WEIGHT * box_loss
