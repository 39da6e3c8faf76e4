"""Writes a long JSON list an item at a time."""

import json
from typing import IO, Any


class JsonList:
    """The items of a list, one a line, without its brackets. They are ASCII, as pycocotools names no encoding."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.length = file, 0

    def append(self, item: dict[str, Any]) -> None:
        self._file.write((b",\n" if self.length else b"\n") + json.dumps(item).encode())
        self.length += 1
