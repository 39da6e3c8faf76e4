"""Things that touch on every side, as cells in a tissue, stones in a wall or fruit in a crate do."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..views import View
from .materials import colour, flat, log_uniform, photo_patch, shaded

_SMALLEST_PITCH, _MOST_ACROSS = 8, 11


def _seeds(side: int, pitch: float, rng: np.random.Generator) -> np.ndarray:
    """(N, 2) pixels on a shaken grid, of squares or hexagons, that may cover only a part of the picture."""
    across = int(min(_MOST_ACROSS, side / pitch + 2))
    spots = np.mgrid[:across, :across].reshape(2, -1).T.astype(float)
    spots[:, 0] += spots[:, 1] % 2 * rng.choice([0, 0.5, 0.5])
    spots = (spots - across / 2 + rng.normal(0, rng.choice([0.02, 0.12, 0.25]), spots.shape)) * pitch
    spots *= np.exp(rng.normal(0, 0.2, 2))
    turn = cv2.getRotationMatrix2D((0, 0), rng.choice([0, rng.uniform(0, 360)]), 1)[:, :2]
    spots = spots @ turn + side / 2 + rng.uniform(-0.5, 0.5, 2) * max(pitch, side - across * pitch)
    return np.unique(spots[((spots >= 0) & (spots < side)).all(1)].astype(int), axis=0)


def _bounds(labels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The corners (N, 4) of each label's pixels that are `inside`."""
    ys, xs = np.nonzero(inside)
    owners, corners = labels[ys, xs], np.full((4, labels.max() + 1), -np.inf)
    for edge, places in zip(corners, (-xs, -ys, xs + 1, ys + 1), strict=True):
        np.maximum.at(edge, owners, places.astype(float))
    return np.asarray(np.abs(corners.T[np.isfinite(corners[0])]))


def random_packing(ground: np.ndarray, photos: Sequence[np.ndarray], rng: np.random.Generator) -> View:
    """Each thing is the part of a square `ground` that is nearest to its seed."""
    side = len(ground)
    pitch, far = log_uniform(_SMALLEST_PITCH, side / 3, rng), np.ones((side, side), np.uint8)
    far[tuple(_seeds(side, pitch, rng).T)] = 0
    distance, labels = cv2.distanceTransformWithLabels(far, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    count = labels.max() + 1
    radii = pitch * rng.uniform(0.5, 0.9) * np.exp(rng.normal(0, 0.1, count))
    present = rng.random(count) < rng.choice([0.7, 0.9, 1])
    inside = distance < (radii * present).astype(np.float32)[labels]
    inside[1:] &= labels[1:] == labels[:-1]
    inside[:, 1:] &= labels[:, 1:] == labels[:, :-1]
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    inside = depth > rng.uniform(0, 0.06) * pitch

    tones = colour(rng) + rng.normal(0, log_uniform(2, 25, rng), (count, rng.choice([1, 3])))
    grain = photo_patch(photos, (side, side), 1, rng) if rng.random() < 0.6 else flat((side, side), colour(rng))
    paint = cv2.addWeighted(tones.clip(0, 255).astype(np.uint8).take(labels, 0), 0.8, grain, 0.2, 0)
    rim = np.exp(depth / np.float32(-pitch * rng.uniform(0.04, 0.25)))
    paint = shaded(paint, rim * np.float32(rng.choice([-1, -1, 1]) * rng.uniform(20, 100)))
    corners = _bounds(labels, inside)
    corners = corners[(corners[:, 2:] - corners[:, :2]).min(1) >= 2]
    pixels = cv2.copyTo(paint, inside.view(np.uint8), ground.copy())
    return View(pixels, np.column_stack([corners, np.ones(len(corners))]), np.zeros((0, 4)))
