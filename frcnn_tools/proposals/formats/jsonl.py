"""Our own proposals file: one JSON object for each image."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import msgspec
import numpy as np

from ... import limits
from ...boxes import clip
from ...errors import FrcnnError
from ...files.paths import real_parent, relative_path
from ...files.text import parse_json
from ..record import ProposalRecord, StoredProposals, ranked
from .numbers import boxes_json, short_floats
from .rows import Row, needed
from .table import Stored

VERSION = 1
_LINE = "a line of a proposals file"
_NO_SCORES = msgspec.Raw(b"null")


class Line(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A line whose boxes and scores are still text."""

    image: str | None = None
    id: int | str | None = None
    width: int = 0
    height: int = 0
    boxes: msgspec.Raw
    scores: msgspec.Raw = _NO_SCORES
    meta: dict[str, Any] | None = None
    fingerprint: str | None = None
    # JSON holds only Unicode. Where a file's name is not UTF-8, `image` and `id` are percent-encoded.
    quoted: bool = False

    @property
    def ignores_exif(self) -> bool:
        return bool(self.meta and self.meta.get("ignore_exif"))

    def _unquoted(self, text: str) -> str:
        return unquote(text, errors="surrogateescape") if self.quoted else text

    def record(self, load: Callable[[], StoredProposals], folder: str, written_ns: int = 0) -> ProposalRecord:
        image = self.image and os.path.normpath(os.path.join(folder, self._unquoted(self.image)))
        id = self._unquoted(self.id) if isinstance(self.id, str) else self.id
        return ProposalRecord(load, id, image, self.width, self.height, self.meta, self.fingerprint, written_ns)

    def encode_for(self, id: int | str | None, image: str, folder: str) -> bytes:
        """The line's text, naming that image. `folder` is the real folder of the file that it is for."""
        line = msgspec.structs.replace(self, id=id, image=relative_path(image, folder), quoted=False)
        try:
            return msgspec.json.encode(line) + b"\n"
        except UnicodeEncodeError:
            line.image, line.quoted = _percent_encoded(relative_path(image, folder)), True
            line.id = _percent_encoded(id) if isinstance(id, str) else id
            return msgspec.json.encode(line) + b"\n"


def _percent_encoded(name: str) -> str:
    return quote(name, errors="surrogateescape")


class _Body(msgspec.Struct):
    boxes: list[tuple[float, float, float, float]]
    scores: list[float] | None = None


def encode_line(row: Row, folder: str) -> bytes:
    """The row's boxes lie inside its image."""
    record = row.record
    line = Line(
        width=record.width,
        height=record.height,
        boxes=msgspec.Raw(boxes_json(row.boxes)),
        scores=msgspec.Raw(msgspec.json.encode(short_floats(row.scores))),
        meta={"version": VERSION, **(record.meta or {})},
        fingerprint=record.fingerprint,
    )
    return line.encode_for(record.id, needed(record.image, "path"), folder)


def parse_proposals(text: bytes, where: str) -> StoredProposals:
    body = parse_json(text, _Body, where, _LINE)
    boxes = np.fromiter(chain.from_iterable(body.boxes), np.float64, 4 * len(body.boxes))
    return ranked(boxes.reshape(-1, 4), body.scores, where)


def _load(path: Path, number: int, offset: int, length: int) -> StoredProposals:
    with open(path, "rb", buffering=0) as file:
        file.seek(offset)
        return parse_proposals(file.read(length), f"{path}: line {number}")


def _lines(file: BinaryIO, name: object) -> Iterator[tuple[int, int, bytes, Line]]:
    """The number, offset, text and content of each line that is not blank."""
    offset, meta = 0, None
    for number, text in enumerate(iter(partial(file.readline, limits.MAX_JSON_LINE_BYTES), b""), 1):
        where = f"{name}: line {number}"
        if len(text) == limits.MAX_JSON_LINE_BYTES:
            raise FrcnnError(f"{where} is over the limit of {limits.MAX_JSON_LINE_BYTES >> 20} MiB")
        if not text.isspace():
            line = parse_json(text, Line, where, _LINE)
            if line.meta != meta:
                meta = line.meta
                if meta and str(meta.get("version", VERSION)) != str(VERSION):
                    raise FrcnnError(f"{where} has format version {meta['version']}; upgrade frcnn to read it")
            # Lines share one, to save memory.
            line.meta = meta
            yield number, offset, text, line
        offset += len(text)


def folder_of_stream(stream: BinaryIO) -> str:
    """Where its paths start: beside the file that the shell redirected it to or from, or in the working folder."""
    try:
        path = os.readlink(f"/proc/self/fd/{stream.fileno()}")
    except OSError:
        return os.getcwd()
    return os.path.dirname(path) if os.path.isfile(path) else os.getcwd()


def read_pipe(file: BinaryIO, name: str) -> Iterator[ProposalRecord]:
    """A pipe cannot be read twice, so each record keeps its text."""
    folder = folder_of_stream(file)
    for number, _, text, line in _lines(file, name):
        yield line.record(partial(parse_proposals, text, f"{name}: line {number}"), folder)


def read_named_pipe(path: Path) -> Iterator[ProposalRecord]:
    with open(path, "rb") as file:
        yield from read_pipe(file, str(path))


def recognises(stored: Stored) -> bool:
    return stored.start[:1] in (b"{", b"") or stored.path.suffix.lower() in (".jsonl", ".json")


def read(stored: Stored) -> Iterator[ProposalRecord]:
    path, folder, written_ns = stored.path, real_parent(stored.path), stored.path.stat().st_mtime_ns
    with open(path, "rb", buffering=1 << 20) as file:
        for number, offset, text, line in _lines(file, path):
            yield line.record(partial(_load, path, number, offset, len(text)), folder, written_ns)


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    for record, boxes, scores in rows:
        size = needed(record.width or None, "path and size"), needed(record.height or None, "path and size")
        file.write(encode_line(Row(record, clip(boxes, *size), scores), folder))
