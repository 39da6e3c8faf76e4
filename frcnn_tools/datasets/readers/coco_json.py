"""Parses a COCO annotation file, keeping only what boxes need."""

import io
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from ... import limits
from ...errors import FrcnnError
from ...files.text import open_limited, parse_json, read_bytes

_CHUNK_BYTES = 1 << 20
# Polygons, run lengths and keypoints, which are most of a file: the key, the value, and proof that it has ended.
_SHAPE = re.compile(
    rb"""
    "(?:segmentation|counts|keypoints)" \s*:\s*
    (?: \[ [-\d.,\s\[\]]* \] | " (?:[^"\\]++|\\.)*+ " )
    (?= \s* (?: ,\s*" | } ) )
    """,
    re.VERBOSE,
)
# Python's own json module writes these words, which JSON lacks. As nulls, their boxes can be named.
_NOT_A_NUMBER = re.compile(rb"(?<=[\[,:])\s*(NaN|-?Infinity)(?=\s*[,\]}])")


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: int | None = 0
    height: int | None = 0


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float | None, ...] | None = None
    iscrowd: bool | float | None = False


class Category(msgspec.Struct):
    id: int | str
    name: str


class CocoFile(msgspec.Struct):
    images: list[_Image]
    categories: list[Category]
    annotations: list[_Annotation] = []


def _read_without_shapes(path: Path) -> bytes:
    """Reads a chunk at a time. A shape that straddles two chunks stays, for the parser to skip."""
    with open_limited(path, limits.MAX_JSON_BYTES) as file, io.BytesIO() as rest:
        while chunk := file.read(_CHUNK_BYTES):
            rest.write(_SHAPE.sub(b'"":0', chunk))
        return rest.getvalue()


def parse_coco(path: Path) -> CocoFile:
    with suppress(FrcnnError):
        return parse_json(_read_without_shapes(path), CocoFile, path, "a COCO annotation file")
    # Read again whole, so that an error points into the file as it is.
    repaired = _NOT_A_NUMBER.sub(b"null", read_bytes(path, limits.MAX_JSON_BYTES))
    return parse_json(repaired, CocoFile, path, "a COCO annotation file")
