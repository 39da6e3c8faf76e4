"""What each format is given: an image that has been stored, and its boxes."""

from typing import NamedTuple

import numpy as np

CREDIT = "model-labelled by frcnn"


class ExportedImage(NamedTuple):
    name: str  # the stem of its files, which no other image has
    source: str  # the original's absolute path
    files: list[str]  # the names of its copy or of its crops, in the format's folder of images
    width: int
    height: int
    boxes: np.ndarray  # (N, 4) float64, 0-based and inclusive, inside the image, best first
    scores: np.ndarray  # (N,) float64

    @property
    def size(self) -> tuple[int, int, int, int]:
        """Divides four coordinates into fractions of the image."""
        return self.width, self.height, self.width, self.height


def whole_pixels(boxes: np.ndarray) -> np.ndarray:
    """The nearest integer boxes (N, 4)."""
    return np.asarray(np.rint(boxes), np.int64)
