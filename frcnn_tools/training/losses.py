"""The dense loss: task-aligned assignment, quality focal loss and generalised IoU.

Axes: B images, L locations of all levels, G objects of all images, K candidate locations an object.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .head import EDGE_SLACK, MAX_LOG_DISTANCE, STRIDES
from .views import View

POSITIVES_AN_OBJECT = 10
# Cells to each side of an object's middle, on every level. The cost then grows with the objects, not with G x L.
_REACH = 2
_BOX_WEIGHT = 2.0
_FEW_OBJECTS = 4


class Targets(NamedTuple):
    """What a batch should give, as far as that is known before the head has run."""

    corners: Tensor  # (G, 4)
    trust: Tensor  # (G,)
    candidates: Tensor  # (G, K) indices into B x L
    eligible: Tensor  # (G, K) bool
    cells: Tensor  # (G, K, 3): the middle's x and y, and the stride
    taught: Tensor  # (B x L,) bool: False in areas that are not to be taught as background
    weights: Tensor  # (B x L,)


def _taught(view: View, stride: int) -> np.ndarray:
    """(H x W,) bool."""
    grid = np.ones((view.pixels.shape[0] // stride, view.pixels.shape[1] // stride), bool)
    for x1, y1, x2, y2 in (view.ignored / stride).tolist():
        grid[int(y1) : int(np.ceil(y2)), int(x1) : int(np.ceil(x2))] = False
    return grid.ravel()


def targets_of(views: Sequence[View]) -> Targets:
    counts = np.array([len(view.objects) for view in views])
    objects = np.concatenate([view.objects for view in views], dtype=np.float32)
    taught = np.stack([np.concatenate([_taught(view, stride) for stride in STRIDES]) for view in views])
    middles, halves = (
        (objects[:, None, :2] + objects[:, None, 2:4]) / 2,
        (objects[:, None, 2:4] - objects[:, None, :2]) / 2,
    )
    window = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1).T
    first = np.repeat(np.arange(len(views)), counts)[:, None] * taught.shape[1]
    candidates, eligible, cells = [], [], []
    for stride in STRIDES:
        grid = np.array(views[0].pixels.shape[1::-1]) // stride
        wanted = (middles // stride).astype(np.int64) + window
        cell = wanted.clip(0, grid - 1)
        centres = (cell + 0.5) * stride
        candidates.append(first + cell[..., 1] * grid[0] + cell[..., 0])
        eligible.append(((cell == wanted) & (np.abs(centres - middles) <= np.maximum(halves, stride / 2))).all(-1))
        cells.append(np.dstack([centres, np.full(cell.shape[:2], stride)]).astype(np.float32))
        first = first + grid.prod()
    # A crowded image counts for more than a sparse one, but not in proportion.
    weights = np.maximum(counts, _FEW_OBJECTS) ** -0.5
    weights = np.repeat(weights / max(1.0, weights @ counts), taught.shape[1]).astype(np.float32)
    by_level = (np.concatenate(arrays, 1) for arrays in (candidates, eligible, cells))
    return Targets(*map(torch.from_numpy, (objects[:, :4], objects[:, 4], *by_level, taught.ravel(), weights)))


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


def _assign(outputs: Tensor, targets: Targets) -> Tensor:
    """The score (G, K) that each candidate should have, 0 unless it is one of its object's positives."""
    guesses = outputs[targets.candidates]
    iou = _overlaps(_decode(guesses, targets.cells), targets.corners[:, None])[0].clamp(min=0.01)
    alignment = guesses[..., 0].sigmoid().sqrt() * iou**6 * targets.eligible
    iou *= (alignment >= alignment.topk(POSITIVES_AN_OBJECT).values[:, -1:]) & targets.eligible
    # A location that several objects want goes to the one that it fits best.
    best = outputs.new_zeros(len(outputs)).scatter_reduce(0, targets.candidates.ravel(), iou.ravel(), "amax")
    iou *= iou == best[targets.candidates]
    alignment *= iou > 0
    peak = targets.trust * iou.amax(1) / (alignment.amax(1) + 1e-30)
    return alignment * peak[:, None]


def dense_loss(levels: Sequence[Tensor], targets: Targets) -> Tensor:
    """`levels` are the head's outputs (B, H, W, 5)."""
    outputs = torch.cat([level.flatten(1, 2) for level in levels], 1).flatten(0, 1)
    wanted = _assign(outputs.detach(), targets)
    owners, slots = wanted.nonzero(as_tuple=True)
    positives, wanted = targets.candidates[owners, slots], wanted[owners, slots]
    giou = _overlaps(
        _decode(outputs.index_select(0, positives), targets.cells[owners, slots]), targets.corners[owners]
    )[1]
    box_loss = (targets.weights[positives] * wanted * (1 - giou)).sum()

    logits = outputs[:, 0].contiguous()
    quality = torch.zeros_like(logits).scatter_reduce(0, positives, wanted, "amax")
    focus = (logits.sigmoid() - quality) ** 2 * targets.weights * (targets.taught | (quality > 0))
    score_loss = (focus * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")).sum()
    return score_loss + _BOX_WEIGHT * box_loss
