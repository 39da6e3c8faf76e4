"""wetectron's pickle: lists of `boxes`, of integer `indexes`, and perhaps of `scores`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from ...errors import FrcnnError
from ..record import ProposalRecord, integer_id
from .columns import has_columns, read_columns, write_columns
from .rows import Row, needed
from .table import Stored


def recognises(stored: Stored) -> bool:
    return has_columns(stored, "boxes", "indexes")


def read(stored: Stored) -> Iterator[ProposalRecord]:
    return read_columns(stored, "indexes", "scores")


def _numbered(rows: Iterable[Row]) -> Iterator[Row]:
    owners: dict[int, str | int] = {}
    for row in rows:
        id = needed(row.record.id, "id")
        number = integer_id(id)
        if number is None:
            raise FrcnnError(
                f"wetectron knows images by number, but one has the id {id!r}; "
                "use a COCO dataset, or a VOC dataset whose files have numbers for names"
            )
        if owners.setdefault(number, id) != id:
            raise FrcnnError(f"wetectron would know both {owners[number]!r} and {id!r} as {number}; rename one")
        yield row._replace(record=replace(row.record, id=number))


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    write_columns(_numbered(rows), file, folder, "indexes", "scores")
