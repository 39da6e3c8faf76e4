"""Reads an image's size, orientation and kind of pixel, without decoding it."""

import struct
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import IO, NamedTuple

from PIL import Image
from PIL.ExifTags import Base as Tag

from .. import limits
from ..errors import ImageError
from .paths import StrPath
from .pixels import DEEP_MODES

# Called directly, because `Image.open` has a lower pixel limit of its own that only a global can raise.
_PILLOW_FORMATS = ("Jpeg", "Png", "Bmp", "Gif", "Ppm", "WebP", "Avif", "Jpeg2K")
# Pillow's own list is in a module that is slow to import.
_TIFF_STARTS = (b"II*\0", b"II\0*", b"II+\0", b"MM\0*", b"MM*\0", b"MM\0+")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_PNG_DEPTH_OFFSET = 24
PILLOW_ERRORS = (SyntaxError, OSError, ValueError, EOFError, RuntimeError, struct.error, Image.DecompressionBombError)


class Header(NamedTuple):
    """The size that `read_image` gives, and the EXIF orientation that it applies (1 for none)."""

    width: int
    height: int
    orientation: int
    format: str | None
    deep: bool = False  # more than 8 bits a sample
    alpha: bool = False
    frames: int = 1  # only the first is read
    progressive: bool = False

    @property
    def turned(self) -> bool:
        return self.orientation >= 5


def _parsers(start: bytes, path: StrPath) -> Iterator[Callable[[IO[bytes]], Image.Image]]:
    for name in ("Tiff",) if start.startswith(_TIFF_STARTS) else _PILLOW_FORMATS:
        yield getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS:
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise ImageError(f"{path}: reading HEIC needs the extra heic: pip install pillow-heif") from None
        yield HeifImageFile


def open_with_pillow(file: IO[bytes], path: StrPath) -> Image.Image:
    file.seek(0)
    for parser in _parsers(file.read(12), path):
        file.seek(0)
        try:
            return parser(file)
        except PILLOW_ERRORS:
            continue
    raise ImageError(
        f"{path}: cannot be decoded: not a JPEG, PNG, BMP, TIFF, GIF, PNM, WebP, AVIF, JPEG 2000 or HEIC image"
    )


def _orientation(image: Image.Image) -> int:
    if not image.info.get("exif"):
        return 1
    try:
        value = image.getexif().get(Tag.Orientation, 1)
    except PILLOW_ERRORS:
        return 1
    return int(value) if value in range(1, 9) else 1


def _frames(image: Image.Image) -> int:
    try:
        return int(getattr(image, "n_frames", 1))
    except (*PILLOW_ERRORS, IndexError):
        return 1


def _pillow_header(file: IO[bytes], path: StrPath, ignore_exif: bool) -> Header:
    image = open_with_pillow(file, path)
    orientation = 1 if ignore_exif else _orientation(image)
    width, height = image.size[::-1] if orientation >= 5 else image.size
    deep = image.mode in DEEP_MODES
    if image.format == "PNG":
        file.seek(_PNG_DEPTH_OFFSET)
        deep = file.read(1)[0] > 8
    alpha, progressive = image.has_transparency_data, "progressive" in image.info
    return Header(width, height, orientation, image.format, deep, alpha, _frames(image), progressive)


def _tiff_header(file: IO[bytes]) -> Header:
    # Pillow opens no TIFF that it could not decode, such as one of float colours.
    from .tiff import read_layout

    tiff = read_layout(file)
    # A TIFF's orientation is no EXIF extra but part of its format, so it always applies.
    width, height = (tiff.height, tiff.width) if tiff.orientation >= 5 else (tiff.width, tiff.height)
    return Header(width, height, 1, "TIFF", tiff.deep, tiff.alpha, tiff.frames)


def parse_header(file: IO[bytes], path: StrPath, ignore_exif: bool) -> Header:
    is_tiff = file.read(4) in _TIFF_STARTS
    file.seek(0)
    try:
        header = _tiff_header(file) if is_tiff else _pillow_header(file, path, ignore_exif)
    except (*PILLOW_ERRORS, LookupError, TypeError, OverflowError):
        raise ImageError(f"{path}: cannot be decoded: its header is truncated or damaged") from None
    if not header.width * header.height:
        raise ImageError(f"{path}: cannot be decoded: its header gives it no size")
    if header.width * header.height > limits.MAX_IMAGE_PIXELS:
        raise ImageError(
            f"{path}: {header.width} x {header.height} is over the limit of {limits.MAX_IMAGE_PIXELS:,} pixels"
        )
    return header
