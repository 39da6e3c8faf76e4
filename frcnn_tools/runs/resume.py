"""Resuming, for every long run.

A run stores each finished piece with the fingerprints of what it was made from, in a journal or in its own file.
A later run keeps the pieces whose fingerprints still hold, and does the others.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from .. import limits
from ..errors import FrcnnError

T = TypeVar("T")


class Found(Enum):
    """What a run finds at its output."""

    NOTHING = auto()
    UNFINISHED = auto()
    FINISHED = auto()


def cannot_resume(output: Path, obstacle: str) -> FrcnnError:
    return FrcnnError(f"cannot resume {output}: {obstacle}; add --force to replace it, or choose another -o")


def may_reuse(output: Path, found: Found, *, resume: bool, force: bool, obstacle: str | None = None) -> bool:
    """True to keep what still holds of the work that was found, and False to start afresh, replacing it.

    `obstacle` says why that work is another job's, such as "it was made with other settings". Raises FrcnnError
    where going on would lose work that the user has not given up with `force`.
    """
    if found is Found.NOTHING:
        return False
    if resume and not obstacle:
        return True
    if force:
        return False
    if resume and obstacle:
        raise cannot_resume(output, obstacle)
    if found is Found.UNFINISHED:
        raise FrcnnError(f"a run for {output} was interrupted; --resume finishes it, and --force starts again")
    raise FrcnnError(f"{output} exists; add --force to replace it or --resume to update it, or choose another -o")


class Journal:
    """A file of JSON lines that only grows. A line that a kill or a power cut has damaged counts as never written."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_empty(self) -> bool:
        return not self.path.is_file() or not self.path.stat().st_size

    def read(self, shape: type[T]) -> Iterator[tuple[int, T]]:
        """The offset and the content of each sound line. A missing file has none."""
        if self.is_empty():
            return
        decoder, offset = msgspec.json.Decoder(shape), 0
        with open(self.path, "rb", buffering=1 << 20) as file:
            for line in iter(partial(file.readline, limits.MAX_JSON_LINE_BYTES), b""):
                try:
                    yield offset, decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    pass
                finally:
                    offset += len(line)

    @contextmanager
    def appending(self) -> Iterator[Callable[[bytes], int]]:
        """A function that adds a line, which ends in a newline, and returns its offset."""
        with open(self.path, "a+b") as file:
            end = file.tell()
            if end:
                file.seek(end - 1)
                # A torn last line must not spoil the next one.
                end += 0 if file.read(1) == b"\n" else file.write(b"\n")

            def append(line: bytes) -> int:
                nonlocal end
                end += file.write(line)
                file.flush()
                return end - len(line)

            yield append
            os.fsync(file.fileno())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
