"""How large a dump will be, and whether it fits."""

import math
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..errors import FrcnnError
from .anchor_grid import single_grid
from .blobs import data_shape
from .schedule import Minibatches

_SAMPLED_BATCHES = 200
_FILE_OVERHEAD = 4096
# A label, and four values in each of the other three blobs.
_FLOATS_AN_ANCHOR = 13


def human_size(size: float) -> str:
    power = min(4, int(math.log10(max(size, 1)) // 3))
    return f"{size / 1000**power:,.{1 if power else 0}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def batch_bytes(batches: Minibatches) -> float:
    """The mean size of a batch's file, estimated from the first epoch."""
    build, config = batches.build, batches.config
    plans = map(batches.plan, range(0, batches.epoch_length, math.ceil(batches.epoch_length / _SAMPLED_BATCHES)))
    shapes = np.array([data_shape(plan.sizes, build.scales(plan)) for plan in plans])
    size = shapes.prod(1).mean() * np.dtype(build.dtype.value).itemsize + _FILE_OVERHEAD
    if build.anchor_targets:
        grid = single_grid(config)
        size += 4 * _FLOATS_AN_ANCHOR * len(grid.first_cell) * grid.cells(shapes[:, 1:3]).prod(1).mean()
    if not config.has_rpn:
        size += 4 * config.batch_size * (6 + 12 * batches.roidb.num_classes * config.bbox_reg)
    return float(size)


def require_space(folder: Path, needed: float, doomed: Iterable[Path]) -> None:
    """`doomed` are files that will be removed first."""
    free = shutil.disk_usage(folder).free + sum(path.lstat().st_size for path in doomed)
    if needed > free:
        raise FrcnnError(
            f"{folder}: the batches need about {human_size(needed)}, but the disk has {human_size(free)} "
            "free; lower --count, or use --dtype uint8"
        )
