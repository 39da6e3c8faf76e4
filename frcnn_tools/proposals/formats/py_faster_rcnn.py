"""py-faster-rcnn's pickle: a list with an (N, 4) array for each image."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

from ...files.pickles.read import PackedArray
from ...files.pickles.write import dump_pickle
from ..record import ProposalRecord, ranked
from .rows import Row
from .table import Stored


def recognises(stored: Stored) -> bool:
    content = stored.unpickled
    return isinstance(content, list | PackedArray) and not any(isinstance(item, dict) for item in content)


def read(stored: Stored) -> Iterator[ProposalRecord]:
    for index, boxes in enumerate(stored.unpickled):
        yield ProposalRecord(partial(ranked, boxes, None, f"{stored.path}: item {index}"))


def write(rows: Iterable[Row], file: BinaryIO, folder: str) -> None:
    dump_pickle((row.boxes for row in rows), file)
