"""Parses a COCO annotation file, keeping only what boxes need."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec

from ... import limits
from ...errors import FrcnnError
from ...files.text import open_limited, parse_json, read_bytes

T = TypeVar("T")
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


class Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    coco_url: str | None = None  # LVIS has no file_name
    width: float | None = 0
    height: float | None = 0


class Attributes(msgspec.Struct, gc=False):
    rotation: float | None = 0


class Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    id: Any = None
    bbox: tuple[float | None, ...] | None = None
    iscrowd: bool | float | None = False
    attributes: Attributes | list[Any] | str | None = None  # CVAT's


class Category(msgspec.Struct):
    id: int | str
    name: str | int
    supercategory: Any = None


class _Info(msgspec.Struct):
    contributor: Any = None


class CocoFile(msgspec.Struct):
    """Rows stay undecoded, so that a bad one spoils no other, and they need not all be in memory at once."""

    images: list[msgspec.Raw]
    categories: list[Category]
    annotations: list[msgspec.Raw] = []
    info: _Info | list[Any] | str | None = None

    @property
    def from_label_studio(self) -> bool:
        return isinstance(self.info, _Info) and self.info.contributor == "Label Studio"


class BadRow(NamedTuple):
    problem: str
    fields: dict[str, Any]


def decode_rows(rows: list[msgspec.Raw], shape: type[T]) -> Iterator[T | BadRow]:
    """Empties `rows` as it goes."""
    decoder = msgspec.json.Decoder(shape, strict=False)
    rows.reverse()
    while rows:
        row = rows.pop()
        try:
            yield decoder.decode(row)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            fields = json.loads(bytes(row).decode(errors="replace"))
            yield BadRow(str(error), fields if isinstance(fields, dict) else {})


def _read_without_shapes(path: str) -> bytes:
    """Reads a chunk at a time. A shape that straddles two chunks stays, for the parser to skip."""
    with open_limited(path, limits.MAX_JSON_BYTES) as file, io.BytesIO() as rest:
        while chunk := file.read(_CHUNK_BYTES):
            rest.write(_SHAPE.sub(b'"":0', chunk))
        return rest.getvalue()


def parse_coco(path: str) -> CocoFile:
    with suppress(FrcnnError):
        return parse_json(_read_without_shapes(path), CocoFile, path, "a COCO annotation file")
    # Read again whole, so that an error points into the file as it is.
    repaired = _NOT_A_NUMBER.sub(b"null", read_bytes(path, limits.MAX_JSON_BYTES))
    return parse_json(repaired, CocoFile, path, "a COCO annotation file")
