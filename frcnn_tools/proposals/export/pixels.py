"""Stores an image, or its crops, as files in which every tool sees the pixels that the boxes were found on."""

import os
import shutil
from typing import NamedTuple

import cv2
import numpy as np

from ...errors import ImageError
from ...files.headers import Header
from ...files.images import read_image
from .image import whole_pixels

_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}
_JPEG_QUALITY = 95


class Original(NamedTuple):
    path: str
    header: Header  # with its EXIF orientation, whether or not that is followed
    ignore_exif: bool

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.header.width, self.header.height
        return (height, width) if self.ignore_exif and self.header.turned else (width, height)

    @property
    def is_portable(self) -> bool:
        """Tools disagree on EXIF rotation, transparency and the brightness of 16 bits, and many open few formats."""
        header = self.header
        return header.format in _SUFFIXES and header.orientation == 1 and not (header.deep or header.alpha)


class StoredPixels(NamedTuple):
    files: list[str]
    converted: bool = False  # a whole image that was written anew, not copied


def _encode(pixels: np.ndarray, original: Original, folder: str, name: str) -> str:
    """A JPEG stays one. Anything else becomes a PNG, which loses nothing."""
    suffix, options = ".png", []
    if original.header.format == "JPEG":
        suffix, options = ".jpg", [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    encoded, data = cv2.imencode(suffix, pixels, options)
    if not encoded:
        raise ImageError(f"{original.path}: cannot be written as {suffix}")
    with open(os.path.join(folder, name + suffix), "wb") as file:
        file.write(data.data)
    return name + suffix


def store_image(original: Original, boxes: np.ndarray, folder: str, name: str) -> StoredPixels:
    """A copy, never a link, so that nothing done to the export can change the original."""
    if not original.is_portable:
        pixels = read_image(original.path, original.ignore_exif)
        return StoredPixels([_encode(pixels, original, folder, name)], converted=True)
    file = name + _SUFFIXES[str(original.header.format)]
    shutil.copyfile(original.path, os.path.join(folder, file))
    return StoredPixels([file])


def store_crops(original: Original, boxes: np.ndarray, folder: str, name: str) -> StoredPixels:
    """A file for each of the boxes (N, 4), numbered from 1."""
    if not len(boxes):
        return StoredPixels([])
    pixels = read_image(original.path, original.ignore_exif)
    files = [
        _encode(pixels[y1 : y2 + 1, x1 : x2 + 1], original, folder, f"{name}_{number}")
        for number, (x1, y1, x2, y2) in enumerate(whole_pixels(boxes).tolist(), 1)
    ]
    return StoredPixels(files)
