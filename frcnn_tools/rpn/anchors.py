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
    y, x = np.indices((rows, columns), np.float32).reshape(2, -1, 1)
    return np.asarray((np.tile(np.hstack([x * steps[0], y * steps[1]]), 2 * count) + first.ravel()).reshape(-1, 4))


@lru_cache(maxsize=16)
def grid_anchors(head: Head, shapes: tuple[tuple[int, ...], ...], padded: tuple[int, int]) -> list[np.ndarray]:
    """Corners (H x W x A, 4) for each level's (H, W, A). A head with no anchors gets points in the middle of cells."""
    return [_level_anchors(head, level, shape, padded) for level, shape in enumerate(shapes)]
