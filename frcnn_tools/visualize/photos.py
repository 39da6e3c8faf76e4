"""The photo under a scene's marks, and the copy of it that the page zooms into."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from ..errors import ImageError
from ..files.images import decode_reduced, read_image_bytes, resize_smoothly, scaled_size

MAX_PICTURE_SIDE = 1600
# Browsers refuse much larger images.
_MAX_PHOTO_SIDE = 16_384
_PICTURE_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 85)
# With a colour for every pixel, as single pixels will be looked at.
_ZOOMED_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_GROUND = np.full((1, 1, 3), 72, np.uint8)

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _EXIF, _ADOBE = 0xDA, 0xE1, 0xEE
_TABLES = (0xC4, 0xDB, 0xDD)
_HUFFMAN_FRAMES = (0xC0, 0xC1, 0xC2)
_METADATA = (*range(0xE0, 0xF0), 0xFE)


class Photo(NamedTuple):
    pixels: np.ndarray  # uint8 BGR (H, W, 3), perhaps smaller than `size`
    size: tuple[int, int]
    jpeg: bytes | None = None  # of the full size, if it is to be had without encoding
    error: ImageError | None = None


def _bare_jpeg(data: bytes) -> bytes | None:
    """A JPEG's picture alone, or None unless it is of a kind that browsers show as we read it.

    A gallery is sent to others, so the place, the time, previews and whatever follows the picture are left behind.
    """
    parts, position = [_START], len(_START)
    while data.startswith(_START) and position + 10 < len(data) and data[position] == 0xFF:
        marker = data[position + 1]
        segment = data[position : position + 2 + int.from_bytes(data[position + 2 : position + 4])]
        if marker == _SCAN:
            end = data.find(_END, position)
            return None if end < 0 else b"".join([*parts, memoryview(data)[position : end + len(_END)]])
        is_plain_frame = marker in _HUFFMAN_FRAMES and data[position + 4] == 8 and data[position + 9] in (1, 3)
        if is_plain_frame or marker in (*_TABLES, _ADOBE):
            parts.append(segment)
        elif marker not in _METADATA:
            break
        position += len(segment)
    return None


def _oriented(jpeg: bytes, orientation: int) -> bytes:
    """With EXIF data that hold the orientation and nothing else."""
    if orientation == 1:
        return jpeg
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = exif.tobytes()
    return _START + bytes([0xFF, _EXIF]) + (len(content) + 2).to_bytes(2) + content + jpeg[len(_START) :]


def blank_photo(size: tuple[int, int], boxes: np.ndarray | None = None, error: ImageError | None = None) -> Photo:
    """A grey ground of `size` or, if that is unknown, one that holds the boxes (N, 4)."""
    if not all(size):
        corners = np.zeros((0, 2)) if boxes is None else boxes[:, 2:]
        right, bottom = np.vstack([[480, 360], corners]).max(0).clip(0, 1e5)
        size = (int(right) + 1, int(bottom) + 1)
    return Photo(_GROUND, size, error=error)


def read_photo(path: str | None, ignore_exif: bool, size: tuple[int, int], boxes: np.ndarray) -> Photo:
    """Without a readable image, it is `blank_photo(size, boxes)` with the error."""
    try:
        if path is None:
            raise ImageError("the image is not named; give --image-list and --images")
        data = read_image_bytes(path)
        jpeg = _bare_jpeg(data)

        def scale_needed(width: int, height: int) -> float:
            is_copied = jpeg and max(width, height) <= _MAX_PHOTO_SIDE
            return (MAX_PICTURE_SIDE if is_copied else _MAX_PHOTO_SIDE) / max(width, height)

        pixels, header = decode_reduced(data, path, ignore_exif, scale_needed)
    except ImageError as error:
        return blank_photo(size, boxes, error)
    size = (header.width, header.height)
    return Photo(pixels, size, _oriented(jpeg, header.orientation) if jpeg and max(size) <= _MAX_PHOTO_SIDE else None)


def resized(photo: Photo, long_side: int) -> np.ndarray:
    """The photo's own pixels, not a copy, if they have that size already."""
    size = scaled_size(*photo.size, long_side / max(photo.size))
    return photo.pixels if photo.pixels.shape[1::-1] == size else resize_smoothly(photo.pixels, size)


def encode_jpeg(pixels: np.ndarray, settings: tuple[int, ...] = _PICTURE_JPEG) -> bytes:
    return cv2.imencode(".jpg", pixels, settings)[1].tobytes()


def full_jpeg(photo: Photo) -> bytes:
    return photo.jpeg or encode_jpeg(resized(photo, min(max(photo.pixels.shape[:2]), _MAX_PHOTO_SIDE)), _ZOOMED_JPEG)
