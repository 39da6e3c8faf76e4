"""Samples foreground and background RoIs. Axes: R sampled rows, K classes with the background."""

from collections.abc import Sequence

import numpy as np

from ..config import Config
from ..datasets.entry import Entry
from ..datasets.overlaps import candidate_rows, overlaps_of
from .targets import Normalization, raw_targets


def sample_rows(overlaps: np.ndarray, quota: int, config: Config, rng: np.random.RandomState) -> tuple[np.ndarray, int]:
    """Row indices (R,), foreground first, and how many are foreground. The draws are TFFRCNN's, in its order."""

    def draw(rows: np.ndarray, most: int) -> np.ndarray:
        return rng.choice(rows, min(most, len(rows)), replace=False) if len(rows) else rows

    foreground, background = candidate_rows(overlaps, config)
    foreground = draw(foreground, round(config.fg_fraction * quota))
    return np.concatenate([foreground, draw(background, quota - len(foreground))]), len(foreground)


def roi_blobs(
    entries: Sequence[Entry],
    scales: Sequence[float],
    config: Config,
    normalization: Normalization,
    rng: np.random.RandomState,
) -> dict[str, np.ndarray]:
    """`rois` (R, 5), `labels` (R,) and, with BBOX_REG, three blobs of (R, 4K)."""
    # A short last batch keeps the usual quota.
    quota = config.batch_size // max(config.images_per_batch, len(entries))
    parts = []
    for index, (entry, scale) in enumerate(zip(entries, scales, strict=True)):
        overlaps, classes = overlaps_of(entry)
        rows, foreground = sample_rows(overlaps, quota, config, rng)
        labels = classes[rows]
        labels[foreground:] = 0
        if entry.targets is None or config.sets_targets:
            target_classes, deltas = raw_targets(entry, rows, overlaps, classes, config)
            deltas = (deltas - normalization.means[target_classes]) / normalization.stds[target_classes]
        else:
            target_classes, deltas = entry.targets[rows, 0].astype(np.int32), entry.targets[rows, 1:]
        parts.append(
            (np.column_stack([np.full(len(rows), index), entry.boxes[rows] * scale]), labels, target_classes, deltas)
        )
    rois, labels, target_classes, deltas = (np.concatenate(column) for column in zip(*parts, strict=True))
    blobs = {"rois": rois.astype(np.float32), "labels": labels.astype(np.float32)}
    if config.bbox_reg:
        rows = np.flatnonzero(target_classes > 0)
        weights = np.array(config.bbox_inside_weights)
        for name, values in (("targets", deltas[rows]), ("inside_weights", weights), ("outside_weights", weights > 0)):
            blob = np.zeros((len(rois), *normalization.means.shape), np.float32)
            blob[rows, target_classes[rows]] = values
            blobs[f"bbox_{name}"] = blob.reshape(len(rois), normalization.means.size)
    return blobs
