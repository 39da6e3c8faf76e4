"""Reads text, JSON and YAML files within the limits."""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO, TypeVar, cast

import msgspec

from .. import limits
from ..errors import FrcnnError
from .paths import StrPath

T = TypeVar("T")
# NUL, and what "surrogateescape" makes of bytes that are not UTF-8.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
START_CHARACTERS = 1 << 16


@contextmanager
def open_limited(path: StrPath, limit: int) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise FrcnnError(f"{path}: {size / 2**20:,.0f} MiB is over the limit of {limit >> 20:,} MiB")
            yield file
    except OSError as error:
        raise FrcnnError(f"{path}: {error.strerror}") from None


def read_bytes(path: StrPath, limit: int) -> bytes:
    with open_limited(path, limit) as file:
        return file.read()


def _as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    """UTF-8, or the UTF-16 that PowerShell and spreadsheets write."""
    encoding = json.detect_encoding(file.peek(4)[:4])
    return io.TextIOWrapper(file, encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")


@contextmanager
def open_text(path: StrPath, limit: int) -> Iterator[io.TextIOWrapper]:
    """`-` is standard input."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open_limited(path, limit) as file:
        yield _as_text(io.BufferedReader(cast(io.RawIOBase, file)))


def read_start(path: StrPath) -> str:
    """Enough of a file to tell its kind."""
    with open_text(path, sys.maxsize) as text:
        return text.read(START_CHARACTERS)


def require_text(line: str, path: StrPath, number: int) -> str:
    if _NOT_TEXT.search(line):
        raise FrcnnError(f"{path}: not UTF-8 text (line {number}); save it as UTF-8")
    return line


def read_lines(path: StrPath, limit: int = limits.MAX_LIST_BYTES) -> Iterator[tuple[int, str]]:
    """The number and the stripped text of each line that is neither blank nor a `# comment`."""
    with open_text(path, limit) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line and not line.startswith("# "):
                yield number, require_text(line, path, number)


def parse_json(data: bytes, shape: type[T], where: object, expected: str) -> T:
    try:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FrcnnError(f"{where}: not {expected} in UTF-8 JSON: {error}") from None


def parse_yaml(text: bytes | str, where: object, scalars_as_text: bool = False) -> Any:
    """`scalars_as_text` keeps `no` and `010` from becoming False and 8."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    # Configurations that Python dumped carry this tag.
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", Loader.yaml_constructors["tag:yaml.org,2002:seq"])
    try:
        # Nested aliases can expand a short file beyond any memory, and the parser slows with depth.
        depth = aliases = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > limits.MAX_YAML_DEPTH or aliases > limits.MAX_YAML_ALIASES:
                raise FrcnnError(
                    f"{where}: over the limit of {limits.MAX_YAML_DEPTH} levels or {limits.MAX_YAML_ALIASES} aliases"
                )
        return yaml.load(text, yaml.BaseLoader if scalars_as_text else Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise FrcnnError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: StrPath, scalars_as_text: bool = False) -> dict[Any, Any]:
    content = parse_yaml(read_bytes(path, limits.MAX_YAML_BYTES), path, scalars_as_text) or {}
    if not isinstance(content, dict):
        raise FrcnnError(f"{path}: expected YAML of keys and values, found a {type(content).__name__}")
    return content
