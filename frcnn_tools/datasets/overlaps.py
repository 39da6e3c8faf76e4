"""How each row of an entry overlaps its ground truth, and which rows training can sample."""

import numpy as np

from ..boxes import best_match
from ..config import Config
from .entry import Entry


def overlaps_of(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best IoU with an object (N,) float32, and that object's class (N,); 0 where it touches none."""
    if entry.max_overlaps is not None and entry.max_classes is not None:
        return entry.max_overlaps, entry.max_classes
    objects = np.flatnonzero(entry.classes)
    if not len(objects):
        return np.zeros(len(entry.boxes), np.float32), entry.classes
    best, nearest = best_match(entry.boxes, entry.boxes[objects])
    classes = entry.classes[objects][nearest] * (best > 0)
    # Two objects on the same spot each keep their own class.
    classes[objects] = entry.classes[objects]
    return best.astype(np.float32), classes


def candidate_rows(overlaps: np.ndarray, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the foreground rows and of the background rows."""
    background = (overlaps >= config.bg_thresh_lo) & (overlaps < config.bg_thresh_hi)
    return np.flatnonzero(overlaps >= config.fg_thresh), np.flatnonzero(background)


def is_usable(entry: Entry, config: Config) -> bool:
    """Whether it has a foreground or a background row. An object is always foreground."""
    return bool(entry.classes.any()) or any(map(len, candidate_rows(overlaps_of(entry)[0], config)))
