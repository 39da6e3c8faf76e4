"""Stores an image, or its crops, as files in which every tool sees the pixels that the boxes were found on."""

import io
from typing import NamedTuple

import cv2
import numpy as np

from ...errors import ImageError
from ...files.headers import Header, parse_header
from ...files.images import decode_reduced, read_image_bytes
from .image import whole_pixels

_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}
_JPEG_QUALITY = 95


class Original(NamedTuple):
    """An image's file, read once, so that what is stored is what was checked."""

    path: str
    data: bytes
    header: Header  # with its EXIF orientation, whether or not that is followed
    ignore_exif: bool

    @classmethod
    def read(cls, path: str, ignore_exif: bool) -> "Original":
        data = read_image_bytes(path)
        return cls(path, data, parse_header(io.BytesIO(data), path, ignore_exif=False), ignore_exif)

    def decode(self) -> np.ndarray:
        """uint8 BGR (H, W, 3)."""
        return decode_reduced(self.data, self.path, self.ignore_exif, lambda width, height: 1)[0]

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


def _save(content: bytes | memoryview, folder: str, file_name: str) -> str:
    with open(f"{folder}/{file_name}", "wb") as file:
        file.write(content)
    return file_name


def _encode(pixels: np.ndarray, original: Original, folder: str, name: str) -> str:
    """A JPEG stays one. Anything else becomes a PNG, which loses nothing."""
    suffix, options = ".png", []
    if original.header.format == "JPEG":
        suffix, options = ".jpg", [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    encoded, data = cv2.imencode(suffix, pixels, options)
    if not encoded:
        raise ImageError(f"{original.path}: cannot be written as {suffix}")
    return _save(data.data, folder, name + suffix)


def store_image(original: Original, boxes: np.ndarray, folder: str, name: str) -> StoredPixels:
    """A copy, never a link, so that nothing done to the export can change the original."""
    if not original.is_portable:
        return StoredPixels([_encode(original.decode(), original, folder, name)], converted=True)
    return StoredPixels([_save(original.data, folder, name + _SUFFIXES[str(original.header.format)])])


def store_crops(original: Original, boxes: np.ndarray, folder: str, name: str) -> StoredPixels:
    """A file for each of the boxes (N, 4), numbered from 1."""
    if not len(boxes):
        return StoredPixels([])
    pixels = original.decode()
    files = [
        _encode(pixels[y1 : y2 + 1, x1 : x2 + 1], original, folder, f"{name}_{number}")
        for number, (x1, y1, x2, y2) in enumerate(whole_pixels(boxes).tolist(), 1)
    ]
    return StoredPixels(files)
