"""How each row of an entry overlaps its ground truth, and which rows training can sample."""

import numpy as np

from ..boxes import best_match
from ..config import Config
from .entry import Entry


def overlaps_of(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best IoU with an object (N,) float32, and that object's class (N,); 0 where it touches none."""
    if entry.max_overlaps is not None and entry.max_classes is not None:
        return entry.max_overlaps, entry.max_classes
    is_object = entry.classes > 0
    # An object's best match is itself, so only proposals need a search.
    overlaps, classes = is_object.astype(np.float32), entry.classes.copy()
    objects, proposals = np.flatnonzero(is_object), np.flatnonzero(~is_object)
    if len(objects) and len(proposals):
        best, nearest = best_match(entry.boxes.take(proposals, 0), entry.boxes.take(objects, 0))
        overlaps[proposals], classes[proposals] = best, entry.classes[objects][nearest] * (best > 0)
    return overlaps, classes


def candidate_rows(overlaps: np.ndarray, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the foreground rows and of the background rows."""
    background = (overlaps >= config.bg_thresh_lo) & (overlaps < config.bg_thresh_hi)
    return np.flatnonzero(overlaps >= config.fg_thresh), np.flatnonzero(background)


def is_usable(entry: Entry, config: Config) -> bool:
    """Whether it has a foreground or a background row. An object is always foreground."""
    return bool(entry.classes.any()) or any(map(len, candidate_rows(overlaps_of(entry)[0], config)))
