"""The anchors that an RPN trains on. Axes: A anchors a cell; H, W the grid's rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..boxes import FAR_CORNER
from ..config import Config
from ..errors import SettingError
from ..rpn.anchors import cell_anchors
from ..rpn.description import Anchors, override
from ..rpn.presets import PRESETS


@dataclass(frozen=True)
class AnchorGrid:
    """The anchors of one feature map, built and ordered as TFFRCNN's: ratio by ratio, and sizes within each."""

    sizes: tuple[float, ...]  # in pixels of the resized image
    ratios: tuple[float, ...]  # height over width
    stride: int
    rounds_up: bool = False

    @cached_property
    def first_cell(self) -> np.ndarray:
        """float64 boxes (A, 4) of the top-left cell."""
        corners = cell_anchors(Anchors(sizes=(self.sizes,), ratios=self.ratios), 0, self.stride)
        return np.asarray(corners.astype(np.float64) - FAR_CORNER)

    def cells(self, pixels: np.ndarray | int) -> np.ndarray:
        """How many cells lie along a side of this length."""
        return np.asarray((pixels + (self.stride - 1 if self.rounds_up else 0)) // self.stride)

    def boxes(self, rows: int, columns: int) -> np.ndarray:
        """float32 boxes (H, W, A, 4)."""
        y, x = np.indices((rows, columns)) * self.stride
        return np.asarray(np.stack([x, y, x, y], -1)[:, :, None] + self.first_cell, np.float32)


@lru_cache(maxsize=8)
def anchor_grids(config: Config) -> tuple[AnchorGrid, ...]:
    """TFFRCNN's anchors as the ANCHOR_ keys change them: a grid for each of ANCHOR_STRIDES."""
    head = override(PRESETS["tffrcnn"], config).head
    assert head and head.anchors
    rounds_up = config.anchor_grid_rounding == "ceil"
    grids = tuple(
        AnchorGrid(sizes, head.anchors.ratios, stride, rounds_up)
        for sizes, stride in zip(head.anchors.sizes, head.strides, strict=True)
    )
    for grid in grids:
        if not (grid.first_cell[:, 2:] >= grid.first_cell[:, :2]).all():
            raise SettingError(
                f"at a stride of {grid.stride}, an anchor is less than a pixel across; "
                "raise the sizes, or bring ANCHOR_RATIOS nearer to 1"
            )
    return grids


def single_grid(config: Config) -> AnchorGrid:
    """The grid of the `rpn_` blobs."""
    grids = anchor_grids(config)
    if len(grids) > 1:
        raise SettingError(f"anchor targets are for one feature map, but ANCHOR_STRIDES has {len(grids)} strides")
    return grids[0]


def anchor_settings(grids: Sequence[AnchorGrid]) -> dict[str, Any]:
    """The keys from which `anchor_grids` makes these."""
    return {
        "ANCHOR_SIZES": list(grids[0].sizes) if len(grids) == 1 else [list(grid.sizes) for grid in grids],
        "ANCHOR_RATIOS": list(grids[0].ratios),
        "ANCHOR_STRIDES": [grid.stride for grid in grids],
    }
