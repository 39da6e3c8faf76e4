"""Our own proposals file: one JSON object for each image."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import orjson

from ... import limits
from ...errors import FrcnnError
from ...files.paths import real_parent, relative_path
from ...files.text import parse_json
from ..record import Arrays, ProposalRecord, checked

VERSION = 1
_LINE = "a line of a proposals file"


class _Header(msgspec.Struct):
    boxes: msgspec.Raw
    id: int | str | None = None
    image: str | None = None
    width: int = 0
    height: int = 0
    meta: dict[str, Any] | None = None


class _Body(msgspec.Struct):
    boxes: list[tuple[float, float, float, float]]
    scores: list[float] | None = None


def encode_line(record: ProposalRecord, boxes: np.ndarray, scores: np.ndarray, folder: str) -> bytes:
    """`folder` is the real folder of the file that the line is for."""
    line = {
        "image": relative_path(str(record.image), folder),
        "id": record.id,
        "width": record.width,
        "height": record.height,
        "boxes": np.ascontiguousarray(boxes.astype(np.float64).round(2), np.float32),
        "scores": np.ascontiguousarray(scores),
        "meta": {"version": VERSION, **(record.meta or {})},
    }
    return orjson.dumps(line, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _load(path: Path, number: int, offset: int, length: int) -> Arrays:
    with open(path, "rb", buffering=0) as file:
        file.seek(offset)
        body = parse_json(file.read(length), _Body, f"{path}: line {number}", _LINE)
    boxes = np.fromiter(chain.from_iterable(body.boxes), np.float64, 4 * len(body.boxes))
    return checked(boxes.reshape(-1, 4), body.scores, f"{path}: line {number}")


def read_jsonl(path: Path) -> Iterator[ProposalRecord]:
    folder, offset, meta = real_parent(path), 0, None
    with open(path, "rb", buffering=1 << 20) as file:
        for number, line in enumerate(iter(partial(file.readline, limits.MAX_JSON_LINE_BYTES), b""), 1):
            where = f"{path}: line {number}"
            if len(line) == limits.MAX_JSON_LINE_BYTES:
                raise FrcnnError(f"{where} is over the limit of {limits.MAX_JSON_LINE_BYTES >> 20} MiB")
            if not line.isspace():
                header = parse_json(line, _Header, where, _LINE)
                if header.meta != meta:  # Otherwise the lines share one.
                    meta = header.meta
                    if meta and str(meta.get("version", VERSION)) != str(VERSION):
                        raise FrcnnError(f"{where} has format version {meta['version']}; upgrade frcnn to read it")
                image = header.image and os.path.normpath(os.path.join(folder, header.image))
                load = partial(_load, path, number, offset, len(line))
                yield ProposalRecord(load, header.id, image, header.width, header.height, meta)
            offset += len(line)
