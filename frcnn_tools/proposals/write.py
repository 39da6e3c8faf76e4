"""Writes proposals in any format, an image at a time."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, BinaryIO

from ..datasets.entry import Entry
from ..datasets.locate import ids_below_common_folder
from ..errors import FrcnnError, SettingError
from ..files.images import read_header
from ..files.outputs import Inputs, new_file
from ..files.paths import StrPath, real_parent
from ..rpn.scores import scores_by_rank
from .formats.jsonl import folder_of_stream
from .formats.rows import Row
from .formats.table import JSONL, Format, format_for, is_standard_stream
from .record import ProposalRecord, load_validated, ranked, require_valid_top, split_pair


def folder_of(output: StrPath) -> str:
    """The real folder that the paths in the output start from."""
    return folder_of_stream(sys.stdout.buffer) if is_standard_stream(output) else real_parent(output)


def write_records(
    records: Iterable[ProposalRecord], format: Format, file: BinaryIO, folder: str, top: int | None = None
) -> int:
    """Writes to an open file in the real `folder`. Returns the number of images."""
    count = 0

    def rows() -> Iterator[Row]:
        nonlocal count
        for count, record in enumerate(records, 1):
            boxes, scores = load_validated(record, record.image or record.id or f"image {count}")
            if top and len(boxes) > top and record.meta:
                # Otherwise `--resume` would take the line for a whole result.
                record = replace(record, meta=record.meta | {"top": top})
            yield Row(record, boxes[:top], (scores_by_rank(len(boxes)) if scores is None else scores)[:top])

    format.module.write(rows(), file, folder)
    return count


@contextmanager
def standard_output(format: Format) -> Iterator[BinaryIO]:
    """JSON lines flow as they come. Other formats are of use only when whole, and a MAT-file's writer seeks."""
    if format is JSONL:
        yield sys.stdout.buffer
    elif format.suffix != ".json" and sys.stdout.isatty():
        raise SettingError(f"{format.name} is a binary format; redirect stdout, or give -o a file name")
    else:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            shutil.copyfileobj(file, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def write_output(
    records: Iterable[ProposalRecord], output: StrPath, format: Format, top: int | None, force: bool, inputs: Inputs
) -> int:
    """`write_records` to a file, whole or not at all, or to stdout for "-"."""
    if top is not None:
        require_valid_top(top)
    with standard_output(format) if is_standard_stream(output) else new_file(output, force, inputs) as file:
        return write_records(records, format, file, folder_of(output), None if top is None else int(top))


def _entries_of(images: Iterable[Entry | StrPath]) -> list[Entry]:
    given = [images] if isinstance(images, str) or not isinstance(images, Iterable) else list(images)
    if entries := [item for item in given if isinstance(item, Entry)]:
        return [entry for entry in entries if not entry.flipped]
    paths = [os.path.abspath(item) for item in given if isinstance(item, str | os.PathLike)]
    if len(paths) < len(given):
        raise FrcnnError("images is a roidb, or a list of its entries or of paths")
    return list(map(Entry.empty, ids_below_common_folder(paths), paths))


def _records(proposals: Iterable[Any], entries: list[Entry] | None, format: Format) -> Iterator[ProposalRecord]:
    for number, (given, entry) in enumerate(zip_longest(proposals, entries or ()), 1):
        if given is None or (entry is None and entries is not None):
            raise FrcnnError(f"proposals and images differ in length: one of them has no item {number:,}")
        if isinstance(given, ProposalRecord):
            record = given
        elif entry or format.by_position:
            record = ProposalRecord(partial(ranked, *split_pair(given), f"the proposals of image {number}"))
        else:
            raise FrcnnError(f"{format.name} names its images; give images=, a roidb or a list of paths")
        if entry:
            width, height = entry.width, entry.height
            if format is JSONL and not (width and height):
                width, height = read_header(entry.image_path, entry.ignore_exif)[:2]
            record = replace(record, id=entry.id, image=entry.image, width=width, height=height)
        yield record


def write_proposals(
    proposals: Iterable[Any],
    output: StrPath,
    format: str | None = None,
    *,
    images: Iterable[Entry | StrPath] | None = None,
    top: int | None = None,
    force: bool = False,
) -> int:
    """Writes a proposals file, and returns its number of images.

    `proposals` has an item for each image: a record from `read_proposals`, `(boxes, scores)` or boxes (N, 4) alone.
    `images`, a roidb or a list of paths in the same order, names the items.
    """
    if isinstance(proposals, str) or not (isinstance(proposals, Iterable) and isinstance(output, str | os.PathLike)):
        raise FrcnnError("write_proposals takes a list with each image's proposals, and then the file's path")
    chosen, entries = format_for(output, format), None if images is None else _entries_of(images)
    inputs = (entry.image for entry in entries or ())
    return write_output(_records(proposals, entries, chosen), output, chosen, top, force, inputs)
