"""Tells which format a proposals file is in, and reads it."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from ...errors import FrcnnError
from ...files.paths import StrPath
from ..record import ProposalRecord
from .foreign_readers import read_coco_results, read_mat, read_pickled
from .jsonl import read_jsonl


def first_bytes(path: Path) -> bytes:
    """Past any byte order mark and white space."""
    try:
        with open(path, "rb") as file:
            return file.read(256).removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise FrcnnError(f"{path}: {error.strerror}") from None


def read_proposals(location: StrPath) -> Iterator[ProposalRecord]:
    """Each image's record, from a file of any format. Its content decides, not its name."""
    path = Path(location)
    start = first_bytes(path)
    if start.startswith(b"MATLAB"):
        return read_mat(path)
    if start.startswith(b"["):
        return read_coco_results(path)
    if start[:1] in (b"{", b"") or path.suffix.lower() in (".jsonl", ".json"):
        return read_jsonl(path)
    return read_pickled(path)
