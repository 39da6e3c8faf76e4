"""Where `frcnn propose` keeps its results: a hidden journal, which a killed run can resume, and then the output."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from functools import cache, partial
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import msgspec

from ..errors import FrcnnError
from ..files.locks import locked
from ..files.outputs import hidden_sibling, whole_file
from ..runs.packed import PackedList
from ..runs.resume import Found, Journal, cannot_resume, may_reuse
from .earlier import EarlierResults, Place, loss_by_replacing
from .formats.jsonl import Line, parse_proposals
from .formats.table import JSONL, Format, Stored, format_of
from .job import ProposeJob
from .record import ProposalRecord
from .sources import Source
from .write import write_records


def write_lines(lines: Iterable[bytes], sources: Sequence[Source], format: Format, file: BinaryIO, folder: str) -> None:
    """`lines` has a JSON line for each source, or nothing for one that was skipped."""
    if format is JSONL:
        for line in lines:
            file.write(line)
            file.flush()
        return
    # Trainers expect an entry for every image, and some go by position, so a skipped image gets an empty one.
    records = (
        ProposalRecord(partial(parse_proposals, line or b'{"boxes": []}', source.image), source.id, source.image)
        for line, source in zip(lines, sources, strict=True)
    )
    write_records(records, format, file, folder)


def require_nameable(sources: Sequence[Source], format: Format, folder: str) -> None:
    """Raises before the work, and not after it, if the format cannot tell the images apart."""
    if format is not JSONL and not format.by_position:
        with open(os.devnull, "wb") as nowhere:
            write_lines(repeat(b"", len(sources)), sources, format, nowhere, folder)


class Redo(Enum):
    """Why a resumed run cannot keep what it found."""

    NO_FINGERPRINTS = "it is from an earlier frcnn, which stored no fingerprints"
    OTHER_FORMAT = "its format stores no fingerprints"


class ResultStore:
    """Use as: `with store.open(...)`, then `store.save` a line for each of `store.remaining()`."""

    def __init__(self, output: Path, format: Format, job: ProposeJob, sources: Sequence[Source]) -> None:
        self._output, self._format, self._job, self._sources = output, format, job, sources
        # It exists only while a run has leave to replace the output.
        self._journal = Journal(hidden_sibling(output, "part"))
        self._comparison = Journal(hidden_sibling(output, "again"))
        self._places: list[Place | None] = []  # for each source; empty unless the run is resumed
        self.kept = 0
        self.redo: Redo | None = None
        # The output may be another job's, so it is replaced only if all its proposals are made again.
        self._is_comparing = False

    def _take_over(self, found: Found, all_sources: Sequence[Source], force: bool, workers: int | None) -> None:
        files = [self._output, self._journal.path] if self._format is JSONL else [self._journal.path]
        earlier = EarlierResults(files, self._job)
        latest = self._journal.path if found is Found.UNFINISHED else self._output
        if not force and (obstacle := earlier.obstacle(latest, self._sources)):
            raise cannot_resume(self._output, obstacle)
        self._places = earlier.places(self._sources, workers)
        if not force and (loss := earlier.loss(all_sources)):
            raise cannot_resume(self._output, loss)
        self.kept = len(self._places) - self._places.count(None)
        if earlier.lacks_fingerprints:
            self.redo = Redo.NO_FINGERPRINTS

    def _require_same_format(self) -> None:
        with suppress(FrcnnError):
            if format_of(Stored(self._output)) is self._format:
                return
        raise cannot_resume(self._output, f"it is not a {self._format.name} file")

    @contextmanager
    def open(self, all_sources: Sequence[Source], resume: bool, force: bool, workers: int | None) -> Iterator[None]:
        """`all_sources` are those of every shard."""
        with locked(hidden_sibling(self._output, "lock"), self._output):
            self._comparison.remove()
            found = Found.FINISHED if self._output.exists() else Found.NOTHING
            found = found if self._journal.is_empty() else Found.UNFINISHED
            # Before 0.4.0, this stood beside a journal whose lines have no fingerprints.
            old_stamp = hidden_sibling(self._output, "run")
            if not may_reuse(self._output, found, resume=resume, force=force):
                self._journal.remove()
            elif found is Found.UNFINISHED and old_stamp.exists():
                self._journal.remove()
                self.redo = Redo.NO_FINGERPRINTS
            elif found is Found.FINISHED and self._format is not JSONL:
                if not force:
                    self._require_same_format()
                self.redo, self._is_comparing = Redo.OTHER_FORMAT, not force
            else:
                self._take_over(found, all_sources, force, workers)
            old_stamp.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._comparison.remove()
                if self._journal.is_empty():
                    self._journal.remove()

    def remaining(self) -> Sequence[Source]:
        if not self.kept:
            return self._sources
        return PackedList(source for source, place in zip(self._sources, self._places, strict=True) if place is None)

    def _kept_places(self) -> Iterable[Place | None]:
        return self._places or repeat(None, len(self._sources))

    def _stored_lines(self, new: Iterator[Place | None]) -> Iterator[bytes]:
        """Each source's line. One that was kept may have been made under another name."""
        with ExitStack() as stack:
            opened = cache(lambda path: stack.enter_context(open(path, "rb")))
            for source, kept in zip(self._sources, self._kept_places(), strict=True):
                if place := kept or next(new):
                    opened(place.file).seek(place.offset)
                    line = msgspec.json.decode(opened(place.file).readline(), type=Line)
                yield line.encode_for(source.id, source.image, self._job.folder) if place else b""

    def save(self, lines: Iterable[bytes]) -> None:
        """Takes a line for each remaining source, empty for one that was skipped, and then publishes the output."""
        journal = self._comparison if self._is_comparing else self._journal
        with journal.appending() as append:
            offsets = array("q", (append(line) if line else -1 for line in lines))
        if self._sources and not self.kept and max(offsets) < 0:
            raise FrcnnError(f"no image could be read, so {self._output} was not written")
        if self._format is JSONL and not self._places:
            os.replace(journal.path, self._output)
            return
        lines = self._stored_lines(Place(journal.path, offset) if offset >= 0 else None for offset in offsets)
        with whole_file(self._output) as file:
            write_lines(lines, self._sources, self._format, file, self._job.folder)
            file.flush()
            if self._is_comparing and (loss := loss_by_replacing(self._output, Path(file.name))):
                raise cannot_resume(self._output, loss)
        journal.remove()
