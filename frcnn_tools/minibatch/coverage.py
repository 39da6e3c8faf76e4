"""Which objects the anchors cover. Axes: N objects, A anchors a cell.

An object is covered if its IoU with some anchor that training uses, one on the grid and inside the image, is at least
COVERED_IOU at the training scale.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..boxes import areas, blocks
from ..config import Config
from ..datasets.entry import Dataset, Entry
from ..files.images import original_scale, scaled_size
from .anchor_grid import AnchorGrid, anchor_grids

COVERED_IOU = 0.5
LOW_COVERAGE = 0.5


class Objects(NamedTuple):
    """Labelled boxes, each with its image's size."""

    boxes: np.ndarray  # (N, 4)
    classes: np.ndarray  # (N,)
    image_sizes: np.ndarray  # (N, 2): width and height

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Objects":
        """Leaves out mirrored entries, and those whose size is unknown."""
        sized = [
            Entry.empty(None, None),
            *(entry for entry in entries if entry.width and entry.height and not entry.flipped),
        ]
        rows = [np.flatnonzero(entry.classes) for entry in sized]
        return cls(
            np.concatenate([entry.boxes.take(kept, 0) for entry, kept in zip(sized, rows, strict=True)]),
            np.concatenate([entry.classes.take(kept) for entry, kept in zip(sized, rows, strict=True)]),
            np.repeat([(entry.width, entry.height) for entry in sized], list(map(len, rows)), 0),
        )

    def take(self, rows: np.ndarray | slice) -> "Objects":
        return Objects(*(column[rows] for column in self))

    def at_training_scale(self, config: Config) -> "Objects":
        """As the blobs have them: all the objects for the first of TRAIN.SCALES, then for the next, and so on."""
        # As one complex number, a size sorts many times faster than as a row.
        packed, which = np.unique(self.image_sizes @ [1, 1j], return_inverse=True)
        sizes = [(int(size.real), int(size.imag)) for size in packed]
        parts = []
        for short_side in config.scales:
            scales = [original_scale(*size, short_side, config.max_size) for size in sizes]
            resized = np.array([scaled_size(*size, scale) for size, scale in zip(sizes, scales, strict=True)])
            parts.append((self.boxes * np.array(scales, np.float32)[which, None], self.classes, resized[which]))
        return Objects(*map(np.concatenate, zip(*parts, strict=True)))


def overlaps_by_shape(objects: Objects, grid: AnchorGrid) -> np.ndarray:
    """Each object's best IoU (A, N) with an anchor of each shape.

    Along either axis, the best anchor is the nearest one that lies inside the image, so none need be listed.
    """
    first, boxes = grid.first_cell, objects.boxes.astype(np.float64)
    shared = np.ones((len(first), len(boxes)))
    for axis in (0, 1):
        (starts, ends), (box_starts, box_ends) = first.T[axis::2, :, None], boxes.T[axis::2].copy()
        pixels = objects.image_sizes[:, axis]
        lowest = np.maximum(np.ceil(-starts / grid.stride), 0)
        highest = np.minimum(np.ceil((pixels - ends) / grid.stride), grid.cells(pixels)) - 1
        nearest = np.round((box_starts + box_ends + 1 - grid.stride) / 2 / grid.stride)
        shifts = np.minimum(np.maximum(nearest, lowest), highest) * grid.stride
        shared *= np.maximum(np.minimum(ends + shifts, box_ends) - np.maximum(starts + shifts, box_starts) + 1, 0)
        shared *= lowest <= highest
    return np.asarray(shared / (areas(first)[:, None] + areas(boxes) - shared))


def best_overlaps(objects: Objects, grids: Iterable[AnchorGrid]) -> np.ndarray:
    """Each object's best IoU (N,) with any anchor."""
    best = np.zeros(len(objects.boxes))
    for grid in grids:
        for rows in blocks(len(best), 16 * len(grid.first_cell)):
            best[rows] = np.maximum(best[rows], overlaps_by_shape(objects.take(rows), grid).max(0))
    return best


def coverage_warning(dataset: Dataset, config: Config) -> str | None:
    """A message if the anchors cover few of the objects."""
    objects, grids = Objects.of(dataset), anchor_grids(config)
    if not len(objects.boxes):
        return None
    covered = np.mean(best_overlaps(objects.at_training_scale(config), grids) >= COVERED_IOU)
    if covered >= LOW_COVERAGE:
        return None
    return (
        f"the anchors cover only {covered:.1%} of the objects at IoU {COVERED_IOU}, so an RPN with them would learn "
        "the others poorly; `frcnn anchors` suggests better ones"
    )
