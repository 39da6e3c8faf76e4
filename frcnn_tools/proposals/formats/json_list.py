"""Reads a JSON list of objects that is too long to hold as Python objects."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from ... import limits
from ...errors import FrcnnError
from ...files.text import open_limited, parse_json

T = TypeVar("T")
_PART_BYTES = 1 << 18
_UP_TO_LAST_GAP = re.compile(rb".*\}(?=\s*,\s*\{)", re.DOTALL)


def read_in_parts(path: Path, shape: type[T], expected: str) -> Iterator[list[T]]:
    """The text is cut at a `}, {`. The part before it parses only if that lies between two items of the list."""
    items: type[list[T]] = list[shape]  # type: ignore[valid-type]
    text, count = b"", 0
    with open_limited(path, limits.MAX_JSON_BYTES) as file:
        while more := file.read(max(_PART_BYTES, len(text))):
            text += more
            if not (cut := _UP_TO_LAST_GAP.match(text)):
                continue
            try:
                part = parse_json(cut[0] + b"]", items, path, expected)
            except FrcnnError:
                continue
            text, count = b"[" + text[text.index(b"{", cut.end()) :], count + len(part)
            yield part
    yield parse_json(text, items, f"{path}, counting from item {count:,}" if count else path, expected)
