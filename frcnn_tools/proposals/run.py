"""`frcnn propose`: streams results to a hidden journal, which a killed run can resume, and then publishes it."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson

from ..errors import FrcnnError, ImageError
from ..files.outputs import hidden_sibling, locked, refuse_existing, stamp_files, whole_file
from ..rpn.proposer import Proposer
from ..runs.parallel import ordered_map
from ..timer import Stages
from .formats.jsonl import VERSION, encode_line, read_jsonl
from .formats.writers import write_proposals
from .generate import propose_image
from .record import ProposalRecord
from .sources import Source


class Outcome(NamedTuple):
    line: bytes
    problem: str | None
    stages: Stages


@dataclass(frozen=True)
class ProposeJob:
    """The work for one image. It can be pickled, for Dask."""

    net: Proposer
    top: int
    folder: str
    meta: dict[str, Any]

    def meta_for(self, source: Source) -> dict[str, Any]:
        return {"version": VERSION, **self.meta, "top": self.top, "ignore_exif": source.ignore_exif}

    def __call__(self, source: Source) -> Outcome:
        stages = Stages()
        try:
            boxes, scores, size = propose_image(self.net, source.image, self.top, source.ignore_exif, stages)
            record = ProposalRecord(
                id=source.id, image=source.image, width=size[0], height=size[1], meta=self.meta_for(source)
            )
            line = encode_line(record, boxes, scores, self.folder)
        except ImageError as error:
            return Outcome(b"", str(error), stages)
        except orjson.JSONEncodeError:
            return Outcome(b"", f"{source.image!a}: its name is not valid UTF-8; rename it", stages)
        stages.finish("write")
        return Outcome(line, None, stages)


class ProposeRun:
    """Use as: `with run.open(...)`, then consume `run.outcomes(...)`."""

    def __init__(self, net: Proposer, sources: Sequence[Source], top: int, output: Path, format: str) -> None:
        self.sources, self.output, self.format = sources, output, format
        self.job = ProposeJob(net, top, os.path.realpath(output.parent), net.meta)
        self.done = 0
        self.confirming = False  # a finished output is being made again, only to be compared
        self.skipped_earlier: list[Source] = []
        self._journal, self._stamp = hidden_sibling(output, "part"), hidden_sibling(output, "run")
        self._finished = False

    def _fingerprint(self) -> bytes:
        digest = hashlib.sha256(stamp_files(source.image for source in self.sources).encode())
        digest.update(ascii((self.format, self.job.top, self.job.meta)).encode())
        for source in self.sources:
            digest.update(f"{source.id!a} {source.ignore_exif}".encode())
        return digest.hexdigest().encode()

    def _changed(self) -> FrcnnError:
        return FrcnnError(
            f"cannot resume {self.output}: the images, model or settings have changed; use --force to start again"
        )

    def _aligned(self, path: Path) -> Iterator[ProposalRecord | None]:
        """Each source's record in `path`, or None if it was skipped, as far as the file goes."""
        waiting = iter(self.sources)
        for record in read_jsonl(path):
            for source in waiting:
                if source.id == record.id:
                    break
                yield None
            else:
                raise self._changed()
            if record.meta != orjson.loads(orjson.dumps(self.job.meta_for(source))):
                raise self._changed()
            yield record

    def _take_stock(self, path: Path) -> None:
        for record, source in zip(self._aligned(path), self.sources, strict=False):
            if record is None:
                self.skipped_earlier.append(source)
            self.done += 1

    def _resume_finished(self) -> None:
        """The last run got as far as publishing. Its file stands if this run would write the same."""
        written = self.output.stat().st_mtime_ns
        present = (source.image for source in self.sources if os.path.exists(source.image))
        if any(os.stat(image).st_mtime_ns > written for image in present):
            raise self._changed()
        if self.format == "jsonl":
            self._take_stock(self.output)
            self.skipped_earlier += self.sources[self.done :]
            self.done, self._finished = len(self.sources), True
            if any(self.job(source).line for source in self.skipped_earlier):
                raise self._changed()
        else:
            # The others record no settings. With no stamp, this journal can never be resumed and replace the file.
            self._clean_up()
            self.confirming = True

    def _cut_torn_line(self) -> None:
        with open(self._journal, "r+b") as file:
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    @contextmanager
    def open(self, resume: bool, force: bool) -> Iterator[None]:
        with locked(hidden_sibling(self.output, "lock"), self.output):
            interrupted = self._stamp.exists() and self._journal.exists() and self._journal.stat().st_size > 0
            if resume and interrupted:
                if self._stamp.read_bytes() != self._fingerprint():
                    raise self._changed()
                self._cut_torn_line()
                self._take_stock(self._journal)
            elif resume and self.output.is_file() and not force:
                self._resume_finished()
            else:
                refuse_existing(self.output, force)
                if interrupted and not force:
                    raise FrcnnError(
                        f"a run for {self.output} was interrupted; --resume finishes it, and --force starts again"
                    )
                self._journal.write_bytes(b"")
                with whole_file(self._stamp) as file:
                    file.write(self._fingerprint())
            try:
                yield
            finally:
                if self.confirming or not self._journal.exists() or not self._journal.stat().st_size:
                    self._clean_up()

    def _clean_up(self) -> None:
        self._journal.unlink(missing_ok=True)
        self._stamp.unlink(missing_ok=True)

    def _write_foreign(self, file: BinaryIO) -> None:
        # Trainers expect an entry for every image, and some go by position, so a skipped image gets an empty one.
        pairs = zip_longest(self.sources, self._aligned(self._journal))
        records = (record or ProposalRecord(id=source.id, image=source.image) for source, record in pairs)
        write_proposals(records, self.format, file, self.output)

    def _confirm(self) -> None:
        with tempfile.TemporaryFile(dir=self.output.parent) as again, open(self.output, "rb") as stored:
            self._write_foreign(again)
            again.seek(0)
            if len({hashlib.file_digest(file, "sha256").digest() for file in (again, stored)}) > 1:
                raise self._changed()

    def _publish(self) -> None:
        if self.confirming:
            self._confirm()
        elif self.format == "jsonl":
            os.replace(self._journal, self.output)
        else:
            with whole_file(self.output) as file:
                self._write_foreign(file)
        self._clean_up()

    def outcomes(self, workers: int | None = None, scheduler: str | None = None) -> Iterator[Outcome]:
        """Does the remaining images, and publishes the output after the last."""
        if self._finished:
            return
        remaining = self.sources[self.done :]
        with (
            open(self._journal, "ab") as file,
            closing(ordered_map(self.job, remaining, workers, scheduler, in_bursts=True)) as results,
        ):
            for outcome in results:
                file.write(outcome.line)
                file.flush()
                yield outcome
            os.fsync(file.fileno())
        if self.sources and not self._journal.stat().st_size:
            raise FrcnnError(f"no image could be read, so {self.output} was not written")
        self._publish()
