"""The one image reader, and resizing. Every image becomes uint8 BGR, turned as its EXIF data says."""

import io
import zlib
from collections.abc import Callable

import cv2
import numpy as np

from .. import limits
from ..errors import FrcnnError, ImageError
from .headers import PILLOW_ERRORS, open_with_pillow, parse_header
from .headers import Header as Header
from .jpeg import decode_jpeg
from .paths import StrPath
from .pictures import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from .pixels import array_to_bgr, pillow_to_bgr
from .pixels import as_bgr as as_bgr
from .png import picture_chunks
from .text import read_bytes

# For each EXIF orientation, `cv2.flip`'s code, applied after the transposition that 5 to 8 need.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_JPEG_REDUCTIONS = (8, 4, 2)

ScaleNeeded = Callable[[int, int], float]


def read_header(path: StrPath, ignore_exif: bool = False) -> Header:
    try:
        with open(path, "rb") as file:
            return parse_header(file, path, ignore_exif)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from None


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


def _decode_with_opencv(data: bytes, header: Header) -> np.ndarray:
    flags = cv2.IMREAD_UNCHANGED if header.alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise ValueError
    return array_to_bgr(pixels)


def _decode(data: bytes, path: StrPath, header: Header, scale_needed: ScaleNeeded) -> np.ndarray:
    """uint8 BGR (H, W, 3), before any EXIF orientation."""
    if header.format == "JPEG":
        scale = scale_needed(header.width, header.height)
        reduction = next((factor for factor in _JPEG_REDUCTIONS if scale * factor <= 1), 1)
        width, height = (header.height, header.width) if header.turned else (header.width, header.height)
        return decode_jpeg(data, width, height, reduction, header.progressive)
    if header.format == "PNG":
        data = picture_chunks(data)
    if header.format == "TIFF":
        from .tiff import decode_bands, read_layout

        if (layout := read_layout(io.BytesIO(data))).bands:
            return _upright(decode_bands(data, path), layout.orientation)
    # Pillow knows every kind of transparency, and these formats on every system; only OpenCV keeps deep colours.
    if header.format in ("AVIF", "GIF", "HEIF") or (header.alpha and not header.deep):
        return pillow_to_bgr(open_with_pillow(io.BytesIO(data), path))
    return _decode_with_opencv(data, header)


def _pixels_of(data: bytes, path: StrPath, header: Header, scale_needed: ScaleNeeded) -> np.ndarray:
    try:
        return _upright(_decode(data, path, header, scale_needed), header.orientation)
    except (cv2.error, zlib.error, *PILLOW_ERRORS):
        raise ImageError(f"{path}: cannot be decoded: the {header.format} data is truncated or damaged") from None


def decode_reduced(
    data: bytes, path: StrPath, ignore_exif: bool, scale_needed: ScaleNeeded
) -> tuple[np.ndarray, Header]:
    """`read_reduced` for a file's bytes. `path` is for messages."""
    header = parse_header(io.BytesIO(data), path, ignore_exif)
    return _pixels_of(data, path, header, scale_needed), header


def read_image_bytes(path: StrPath) -> bytes:
    try:
        return read_bytes(path, limits.MAX_IMAGE_BYTES)
    except FrcnnError as error:
        raise ImageError(str(error)) from None


def read_reduced(path: StrPath, ignore_exif: bool, scale_needed: ScaleNeeded) -> tuple[np.ndarray, Header]:
    """Pixels (H, W, 3) and the full size. A JPEG is decoded only as large as `scale_needed(width, height)` asks."""
    return decode_reduced(read_image_bytes(path), path, ignore_exif, scale_needed)


def read_image(path: StrPath, ignore_exif: bool = False) -> np.ndarray:
    """uint8 BGR (H, W, 3), turned as its EXIF data says. Raises ImageError if the file is missing or truncated."""
    return read_reduced(path, ignore_exif, lambda width, height: 1)[0]


def verify_image(path: StrPath) -> None:
    """Raises ImageError where `read_image` would, in less time."""
    data = read_image_bytes(path)
    header = parse_header(io.BytesIO(data), path, True)
    # At an eighth, most of a progressive JPEG's scans would be skipped.
    _pixels_of(data, path, header, lambda width, height: 1 / 4 if header.progressive else 1 / 8)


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
