"""Covers a very wide or very tall image with overlapping windows, for models that were trained on ordinary shapes."""

import math
from collections.abc import Sequence

import numpy as np

from ..boxes import to_continuous
from .description import Input
from .nms import graded_nms
from .scores import top_indices

Window = tuple[int, int, int, int]  # continuous corners

# In short sides.
WINDOW_LENGTH = 1.5
MIN_OVERLAP = 0.5
MAX_WINDOWS = 16
# The whole image is needed for objects longer than a window, and a cut box is probably part of one.
WHOLE_WEIGHT = 0.3
CUT_WEIGHT = 0.2
_CUT_MARGIN = 0.015


def windows(width: int, height: int, max_aspect: float | None) -> list[Window]:
    """The whole image and then, if it is longer than `max_aspect`, its parts."""
    short, long = sorted((width, height))
    found = [(0, 0, width, height)]
    if max_aspect is not None and long > max(max_aspect, WINDOW_LENGTH) * short:
        overlap = MIN_OVERLAP * short
        count = min(MAX_WINDOWS, math.ceil((long - overlap) / (WINDOW_LENGTH * short - overlap)))
        step = (long - overlap) / count
        for index in range(count):
            start, end = round(index * step), round((index + 1) * step + overlap)
            found.append((start, 0, end, height) if width > height else (0, start, width, end))
    return found


def _spans(length: int, longest: float) -> list[tuple[int, int]]:
    overlap = longest / 4
    count = max(1, math.ceil((length - overlap) / (longest - overlap)))
    step = (length - overlap) / count
    return [(round(index * step), round((index + 1) * step + overlap)) for index in range(count)]


def own_windows(spec: Input, width: int, height: int) -> list[Window]:
    if not spec.scale:
        return windows(width, height, spec.max_aspect)
    longest = spec.tile / spec.scale if spec.tile else max(width, height)
    return [(x1, y1, x2, y2) for y1, y2 in _spans(height, longest) for x1, x2 in _spans(width, longest)]


def size_of(window: Window) -> tuple[int, int]:
    return window[2] - window[0], window[3] - window[1]


def crop(image: np.ndarray, window: Window, whole: Window) -> np.ndarray:
    """`image` (H, W, 3) may have been decoded smaller than `whole`."""
    x1, y1, x2, y2 = np.round(np.multiply(window, image.shape[1::-1] * 2) / (whole[2:] * 2)).astype(int)
    return image[y1:y2, x1:x2]


def merge_windows(
    views: Sequence[Window],
    whole: Window,
    results: Sequence[tuple[np.ndarray, np.ndarray]],
    passes: Sequence[tuple[float, float]],
    top: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The best boxes (N, 4) and scores (N,) of the image, from each window's candidates in its own pixels."""
    all_boxes, all_scores = [], []
    for window, (boxes, scores) in zip(views, results, strict=True):
        scores = scores * WHOLE_WEIGHT if window == whole else scores
        boxes = boxes + np.array(window[:2] * 2, np.float32)
        margin = _CUT_MARGIN * max(size_of(window))
        cut = ((np.abs(to_continuous(boxes) - window) < margin) & np.not_equal(window, whole)).any(1)
        all_boxes.append(boxes)
        all_scores.append(np.where(cut, scores * CUT_WEIGHT, scores))
    boxes, scores = np.concatenate(all_boxes), np.concatenate(all_scores)
    order = top_indices(scores, len(scores))
    kept, scores = graded_nms(to_continuous(boxes[order]), scores[order], passes, top)
    return boxes[order[kept]], scores
