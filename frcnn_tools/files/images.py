"""The one image reader. Pillow reads headers, OpenCV decodes, and both follow the same EXIF orientation."""

import io
import struct
from collections.abc import Callable
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from .. import limits
from ..errors import FrcnnError, ImageError
from .jpeg_scans import without_detail
from .paths import StrPath
from .text import read_bytes

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".pbm",
    ".pnm",
)

# Called directly, because `Image.open` has a lower pixel limit of its own that only a global can raise.
_PARSERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    TiffImagePlugin.TiffImageFile,
    GifImagePlugin.GifImageFile,
    PpmImagePlugin.PpmImageFile,
    WebPImagePlugin.WebPImageFile,
)
_ORIENTATION_TAG = 0x0112
# For each EXIF orientation, `cv2.flip`'s code, applied after the transposition that 5 to 8 need.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_REDUCED_JPEG = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


class Header(NamedTuple):
    """The size that `read_image` gives, and the EXIF orientation that it applies (1 for none)."""

    width: int
    height: int
    orientation: int
    format: str | None

    @property
    def turned(self) -> bool:
        return self.orientation >= 5


def _orientation(image: Image.Image) -> int:
    # OpenCV and Pillow both turn a TIFF by themselves, always; it has no "exif" item.
    if not image.info.get("exif"):
        return 1
    try:
        value = image.getexif().get(_ORIENTATION_TAG, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return int(value) if value in range(1, 9) else 1


def _parse_header(file: IO[bytes], path: StrPath, ignore_exif: bool) -> Header:
    for parser in _PARSERS:
        file.seek(0)
        try:
            image = parser(file)
        except (SyntaxError, OSError, ValueError, Image.DecompressionBombError):
            continue
        width, height = image.size
        if width * height > limits.MAX_IMAGE_PIXELS:
            raise ImageError(f"{path}: {width} x {height} is over the limit of {limits.MAX_IMAGE_PIXELS:,} pixels")
        orientation = 1 if ignore_exif else _orientation(image)
        return Header(*((height, width) if orientation >= 5 else (width, height)), orientation, image.format)
    raise ImageError(f"{path}: cannot be decoded: not a JPEG, PNG, BMP, TIFF, GIF, PNM or WebP image")


def read_header(path: StrPath, ignore_exif: bool = False) -> Header:
    try:
        with open(path, "rb") as file:
            return _parse_header(file, path, ignore_exif)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from None


def read_reduced(
    path: StrPath, ignore_exif: bool, scale_needed: Callable[[int, int], float]
) -> tuple[np.ndarray, Header]:
    """Pixels (H, W, 3) and the full size. A JPEG is decoded only as large as `scale_needed(width, height)` asks."""
    try:
        data = read_bytes(path, limits.MAX_IMAGE_BYTES)
    except FrcnnError as error:
        raise ImageError(str(error)) from None
    header = _parse_header(io.BytesIO(data), path, ignore_exif)
    scale = scale_needed(header.width, header.height) if header.format == "JPEG" else 1
    mode = next((mode for factor, mode in _REDUCED_JPEG.items() if scale * factor <= 1), cv2.IMREAD_COLOR)
    if mode == cv2.IMREAD_REDUCED_COLOR_8:
        data = without_detail(data)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ImageError(f"{path}: cannot be decoded: the {header.format} data is truncated or damaged")
    if header.turned:
        pixels = cv2.transpose(pixels)
    if header.orientation in _FLIPS:
        pixels = cv2.flip(pixels, _FLIPS[header.orientation])
    return pixels, header


def read_image(path: StrPath, ignore_exif: bool = False) -> np.ndarray:
    """uint8 BGR (H, W, 3), turned as its EXIF data says. Raises ImageError if the file is missing or truncated."""
    return read_reduced(path, ignore_exif, lambda width, height: 1)[0]


def original_scale(width: int, height: int, short_side: int, max_side: int) -> float:
    """Faster R-CNN's factor: the short side to `short_side`, unless the long one would then round past `max_side`."""
    scale = short_side / min(width, height)
    return max_side / max(width, height) if round(scale * max(width, height)) > max_side else scale


def scaled_size(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, round(width * scale)), max(1, round(height * scale))


def subtract_means(image: np.ndarray, means: tuple[float, ...]) -> np.ndarray:
    """float32 (H, W, 3)."""
    rows = image.astype(np.float32).reshape(len(image), -1)
    # Whole rows at a time: broadcasting over an axis of three is several times slower.
    rows -= np.tile(np.array(means, np.float32), image.shape[1])
    return rows.reshape(image.shape)


def resize_by(image: np.ndarray, scale: float, out: np.ndarray | None = None) -> np.ndarray:
    """Resizes bilinearly by the factor itself, as the originals do; resizing to the rounded size shifts pixels."""
    height, width = image.shape[:2]
    if round(min(width, height) * scale) < 1:
        return cv2.resize(image, scaled_size(width, height, scale), out)
    return cv2.resize(image, None, out, scale, scale)


def resize_smoothly(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resizes to (width, height), halving first so that no pixel of a large image is skipped."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)
