"""Reads text, JSON and YAML files within the limits."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar

import msgspec

from .. import limits
from ..errors import FrcnnError
from .paths import StrPath

T = TypeVar("T")
# NUL, and what "surrogateescape" makes of bytes that are not UTF-8.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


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


def read_lines(path: StrPath, limit: int = limits.MAX_LIST_BYTES) -> Iterator[tuple[int, str]]:
    """The number and the stripped text of each line that is neither blank nor a `# comment`."""
    with open_limited(path, limit) as file, io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if _NOT_TEXT.search(line):
                raise FrcnnError(f"{path}: not UTF-8 text (line {number}); save it as UTF-8")
            if line and not line.startswith("# "):
                yield number, line


def parse_json(data: bytes, shape: type[T], where: object, expected: str) -> T:
    try:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FrcnnError(f"{where}: not {expected} in UTF-8 JSON: {error}") from None


def parse_yaml(text: bytes | str, where: object) -> Any:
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
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise FrcnnError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: StrPath) -> dict[Any, Any]:
    content = parse_yaml(read_bytes(path, limits.MAX_YAML_BYTES), path) or {}
    if not isinstance(content, dict):
        raise FrcnnError(f"{path}: expected YAML of keys and values, found a {type(content).__name__}")
    return content
