"""The anchors of one grid cell. Axes: A anchors a cell."""

from functools import lru_cache

import numpy as np

from .description import Anchors


@lru_cache(maxsize=64)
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
