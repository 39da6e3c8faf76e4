"""Detectron's pickle: lists of `boxes`, `scores` and `ids`."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..record import ProposalRecord
from .columns import has_columns, read_columns, write_columns
from .rows import Row
from .table import Stored


def recognises(stored: Stored) -> bool:
    return has_columns(stored, "boxes")


def read(stored: Stored) -> Iterator[ProposalRecord]:
    return read_columns(stored, "ids", "scores")


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    write_columns(rows, file, folder, "ids", "scores")
