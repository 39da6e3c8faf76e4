"""The table of proposal file formats. Each row has a module of its name, which is imported only when it is used."""

import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Protocol, cast

from ...errors import FrcnnError, SettingError, listed

if TYPE_CHECKING:
    from ...files.paths import StrPath
    from ..record import ProposalRecord
    from .rows import Row


def first_bytes(path: Path) -> bytes:
    """Past any byte order mark and white space."""
    try:
        with open(path, "rb") as file:
            return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise FrcnnError(f"{path}: {error.strerror}") from None


class Stored:
    """A file whose format is not yet known."""

    def __init__(self, path: Path) -> None:
        self.path, self.start = path, first_bytes(path)

    @cached_property
    def unpickled(self) -> Any:
        """None if it is no pickle. Its arrays stay packed until NumPy is given them."""
        from ...files.pickles.read import PICKLE_STARTS, load_pickle

        is_pickle = self.start.startswith(PICKLE_STARTS)
        return load_pickle(self.path, "a proposals file", packed=True) if is_pickle else None


class FormatModule(Protocol):
    def recognises(self, stored: Stored) -> bool: ...

    def read(self, stored: Stored) -> Iterator["ProposalRecord"]: ...

    def write(self, rows: Iterable["Row"], file: BinaryIO, folder: str) -> None:
        """`folder` is the real folder of the output."""


class Format(NamedTuple):
    name: str
    suffix: str
    by_position: bool = False  # as we write it, it does not name its images

    @property
    def module(self) -> FormatModule:
        return cast(FormatModule, import_module(f".{self.name.replace('-', '_')}", __package__))


JSONL = Format("jsonl", ".jsonl")
# The first that recognises a file reads it, so those that need not unpickle it come first.
FORMATS = {
    format.name: format
    for format in (
        Format("coco", ".json"),
        JSONL,
        Format("mat", ".mat", by_position=True),
        Format("py-faster-rcnn", ".pkl", by_position=True),
        Format("detectron2", ".pkl"),
        Format("wetectron", ".pkl"),
        Format("detectron", ".pkl"),
        Format("mmdet", ".pkl"),
    )
}


def is_standard_stream(location: "StrPath | None") -> bool:
    return location is not None and os.fspath(location) == "-"


def format_for(output: "StrPath | None", name: str | None = None) -> Format:
    """The format called `name`, or else the one that the output's extension leaves no doubt of."""
    if name is not None:
        if name not in FORMATS:
            raise SettingError(f"there is no format {name!r}; --format takes {listed(FORMATS)}")
        return FORMATS[name]
    suffixes = Path(output or "").name.lower().replace(".pickle", ".pkl").split(".")[1:]
    # A job array may number its outputs after the extension.
    suffix = next((f".{part}" for part in reversed(suffixes) if part[:1].isalpha()), "")
    if suffix in ("", ".jsonl", ".ndjson"):
        return JSONL
    if suffix == ".mat":
        return FORMATS["mat"]
    offer = [format.name for format in FORMATS.values() if format.suffix == suffix] or FORMATS
    raise SettingError(f"{output}: end the name in .jsonl, or say what to write with --format: {listed(offer)}")


def format_of(stored: Stored) -> Format:
    for format in FORMATS.values():
        if format.module.recognises(stored):
            return format
    raise FrcnnError(f"{stored.path}: not a proposals file; the formats are {listed(FORMATS)}")


def read_proposals(location: "StrPath") -> Iterator["ProposalRecord"]:
    """Each image's record, from a file of any format, or from JSON lines on stdin for "-". Its content decides."""
    from .jsonl import read_named_pipe, read_pipe

    if not isinstance(location, str | os.PathLike):
        raise FrcnnError(f"read_proposals takes a file's path, not {type(location).__name__}")
    if is_standard_stream(location):
        return read_pipe(sys.stdin.buffer, "stdin")
    if Path(location).is_fifo():
        return read_named_pipe(Path(location))
    stored = Stored(Path(location))
    return format_of(stored).module.read(stored)
