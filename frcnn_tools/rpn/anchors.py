"""What a head's deltas start from. Axes: H, W the grid; A anchors a cell."""

from functools import lru_cache

import numpy as np

from .description import Anchors, Head


def cell_anchors(anchors: Anchors, level: int, stride: int) -> np.ndarray:
    """Continuous corners (A, 4) for the top-left cell, in the order of the head's channels."""
    sizes, ratios = np.array(anchors.sizes[level]), np.array(anchors.ratios)[:, None]
    if anchors.style == "faster-rcnn":
        # Shapes are rounded at the size of one cell, and then enlarged.
        widths = np.round(stride / np.sqrt(ratios))
        halves = np.stack([widths * sizes, np.round(widths * ratios) * sizes], -1) / stride / 2
        centre = stride / 2
    else:
        halves = np.stack([sizes / np.sqrt(ratios), sizes * np.sqrt(ratios)], -1) / 2
        halves = np.round(halves) if anchors.style == "torchvision" else halves.transpose(1, 0, 2)
        centre = 0
    return np.concatenate([centre - halves, centre + halves], -1).reshape(-1, 4).astype(np.float32)


def _level_anchors(head: Head, level: int, shape: tuple[int, ...], padded: tuple[int, int]) -> np.ndarray:
    (rows, columns, count), stride = shape, head.strides[level]
    steps = (stride, stride)
    if head.anchors and head.anchors.style == "torchvision":
        steps = (padded[0] // columns, padded[1] // rows)
    first = cell_anchors(head.anchors, level, stride) if head.anchors else np.full((count, 4), stride / 2, np.float32)
    corners = np.empty((4, rows, columns * count), np.float32)
    corners[0::2] = (np.arange(columns)[:, None] * steps[0] + first.T[0::2, None]).reshape(2, 1, -1)
    corners[1::2] = np.tile(first.T[1::2, None], columns) + np.arange(rows, dtype=np.float32)[:, None] * steps[1]
    return corners.reshape(4, -1)


@lru_cache(maxsize=16)
def grid_anchors(head: Head, shapes: tuple[tuple[int, ...], ...], padded: tuple[int, int]) -> np.ndarray:
    """Corners (4, N) for each level's (H, W, A) in turn. A head with no anchors gets points in the middle of cells."""
    return np.concatenate([_level_anchors(head, level, shape, padded) for level, shape in enumerate(shapes)], 1)
