"""TFFRCNN's anchor target layer. Axes: H, W the grid; A anchors a cell; G objects; D don't-care areas.

An anchor's left and right depend only on its column, and its top and bottom only on its row. So overlaps are worked
out along each axis and then multiplied, for just the cells that a box reaches. A map of the anchors is (H, W x A).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..boxes import areas, blocks, encode
from ..config import Config
from .anchor_grid import AnchorGrid, single_grid
from .storage import Blobs

POSITIVE, NEGATIVE, IGNORED = 1, 0, -1
_Window = tuple[slice, slice]


class _Axis(NamedTuple):
    """The anchors' extents along x or y. Each array is (cells, A)."""

    starts: np.ndarray
    ends: np.ndarray
    inside: np.ndarray

    def shared(self, starts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """For each extent (G,): the cells whose inside anchors it reaches, and the shared lengths (cells, A)."""
        for block in blocks(len(starts), 16 * self.starts.size):
            lengths = np.minimum(self.ends, ends[block, None, None])
            lengths -= np.maximum(self.starts, starts[block, None, None]) - 1
            lengths *= (lengths > 0) & self.inside
            for extent in lengths:
                reached = extent.nonzero()[0]
                cells = slice(reached[0], reached[-1] + 1) if len(reached) else slice(0, 0)
                yield cells, extent[cells]


def _along_rows(values: np.ndarray, columns: int) -> np.ndarray:
    """A map (H, columns x A) of values (H, A) that are the same in every column."""
    return values[:, None].repeat(columns, 1).reshape(len(values), columns * values.shape[1])


class _ImageAnchors:
    """The anchors of one image. Those that cross its edge overlap nothing."""

    def __init__(self, grid: AnchorGrid, height: int, width: int) -> None:
        first = grid.first_cell

        def axis(starts: np.ndarray, ends: np.ndarray, pixels: int) -> _Axis:
            shifts = np.arange(int(grid.cells(pixels)))[:, None] * grid.stride
            return _Axis(starts + shifts, ends + shifts, (starts + shifts >= 0) & (ends + shifts < pixels))

        self.x, self.y = axis(first[:, 0], first[:, 2], width), axis(first[:, 1], first[:, 3], height)
        self.rows, self.columns, self.per_cell = len(self.y.starts), len(self.x.starts), len(first)
        self.areas = np.tile(areas(first), self.columns)
        self.inside = _along_rows(self.y.inside, self.columns) & self.x.inside.ravel()

    def intersections(self, boxes: np.ndarray) -> Iterator[tuple[_Window, np.ndarray]]:
        """For each box (G, 4): the window of the map that it reaches, and the area it shares with each anchor there."""
        x1, y1, x2, y2 = boxes.T
        for (columns, widths), (rows, heights) in zip(self.x.shared(x1, x2), self.y.shared(y1, y2), strict=True):
            window = rows, slice(columns.start * self.per_cell, columns.stop * self.per_cell)
            yield window, _along_rows(heights, len(widths)) * widths.ravel()

    def boxes(self, indices: np.ndarray) -> np.ndarray:
        """The boxes (N, 4) at these places of the flattened map."""
        rows, across = np.divmod(indices, self.inside.shape[1])
        down = rows * self.per_cell + across % self.per_cell
        x, y = self.x, self.y
        return np.array([x.starts.take(across), y.starts.take(down), x.ends.take(across), y.ends.take(down)]).T


class _Matches(NamedTuple):
    """Maps of how the anchors meet the objects."""

    overlaps: np.ndarray  # the best IoU
    nearest: np.ndarray  # the first object that has it
    chosen: np.ndarray  # whether the anchor ties for an object's best IoU
    on_hard: np.ndarray  # whether a hard object rules the anchor out


def _match(anchors: _ImageAnchors, boxes: np.ndarray, hard: np.ndarray, config: Config) -> _Matches:
    matches = _Matches(*(np.zeros(anchors.inside.shape, dtype) for dtype in (np.float64, np.intp, bool, bool)))
    for index, ((window, shared), area) in enumerate(zip(anchors.intersections(boxes), areas(boxes), strict=True)):
        overlaps = shared / (anchors.areas[window[1]] + area - shared)
        highest = overlaps.max(initial=0)
        if highest == 0:
            continue
        best = matches.overlaps[window]
        np.copyto(matches.nearest[window], index, where=overlaps > best)
        np.maximum(best, overlaps, out=best)
        matches.chosen[window] |= overlaps == highest
        if hard[index]:
            matches.on_hard[window] |= overlaps >= config.rpn_positive_overlap
            matches.on_hard[window].flat[overlaps.argmax()] = True
    return matches


def _in_dontcare(anchors: _ImageAnchors, dontcare: np.ndarray, config: Config) -> np.ndarray:
    shares = np.zeros(anchors.inside.shape)
    for window, shared in anchors.intersections(dontcare):
        shares[window] += shared / anchors.areas[window[1]]
    return shares > config.dontcare_area_intersection_hi


def _label(anchors: _ImageAnchors, matches: _Matches, dontcare: np.ndarray, config: Config) -> np.ndarray:
    """Labels (H x W x A,), before sampling."""
    negative = anchors.inside & (matches.overlaps < config.rpn_negative_overlap)
    positive = matches.chosen | (matches.overlaps >= config.rpn_positive_overlap)
    labels = np.full(negative.shape, IGNORED, np.float32)
    labels[negative] = NEGATIVE
    labels[positive & ~negative if config.rpn_clobber_positives else positive] = POSITIVE
    if len(dontcare):
        labels[_in_dontcare(anchors, dontcare, config)] = IGNORED
    if config.preclude_hard_samples:
        labels[matches.on_hard] = IGNORED
    return labels.ravel()


def _sample(labels: np.ndarray, label: int, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Ignores all but `most` of the anchors with this label, by TFFRCNN's draw. Returns the indices of the rest."""
    candidates = np.flatnonzero(labels == label)
    surplus = len(candidates) - most
    if surplus <= 0:
        return candidates
    # `choice` without replacement takes the start of this very permutation.
    rng.shuffle(candidates)
    labels[candidates[:surplus]] = IGNORED
    return candidates[surplus:]


def anchor_target_blobs(blobs: Blobs, config: Config, rng: np.random.RandomState) -> Blobs:
    """For an RPN batch: `rpn_labels` (1, H, W, A), and the targets and their two weights, each (1, H, W, 4A)."""
    anchors = _ImageAnchors(single_grid(config), *map(int, blobs["im_info"][0, :2]))
    boxes = blobs["gt_boxes"][:, :4].astype(np.float64)
    matches = _match(anchors, boxes, blobs["gt_ishard"], config)
    labels = _label(anchors, matches, blobs["dontcare_areas"].astype(np.float64), config)
    positives = _sample(labels, POSITIVE, int(config.rpn_fg_fraction * config.rpn_batchsize), rng)
    negatives = _sample(labels, NEGATIVE, config.rpn_batchsize - len(positives), rng)

    targets, inside_weights, outside_weights = np.zeros((3, len(labels), 4), np.float32)
    if len(boxes):
        inside = np.flatnonzero(anchors.inside)
        # Both lists are stored corner by corner, which makes `encode` several times faster.
        targets[inside] = encode(anchors.boxes(inside), boxes.T.take(matches.nearest.take(inside), 1).T)
    inside_weights[positives] = config.rpn_bbox_inside_weights
    if config.rpn_positive_weight < 0:
        outside_weights[positives] = 1
    else:
        outside_weights[positives] = config.rpn_positive_weight / max(len(positives), 1)
        outside_weights[negatives] = (1 - config.rpn_positive_weight) / max(len(negatives), 1)

    grid = (1, anchors.rows, anchors.columns)
    return {
        "rpn_labels": labels.reshape(*grid, anchors.per_cell),
        "rpn_bbox_targets": targets.reshape(*grid, 4 * anchors.per_cell),
        "rpn_bbox_inside_weights": inside_weights.reshape(*grid, 4 * anchors.per_cell),
        "rpn_bbox_outside_weights": outside_weights.reshape(*grid, 4 * anchors.per_cell),
    }
