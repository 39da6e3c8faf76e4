"""`frcnn minibatch`: writes batches to a folder that shards can share and a killed run can resume.

Each batch appears by a rename, and manifest.json appears last. Until then a hidden outline of it says what the folder
is for, and which of its files are ours.
"""

import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ..errors import FrcnnError, SettingError
from ..files.npz import MAX_BYTES, write_npz
from ..files.outputs import locked, remove_if_empty, stamp_files, whole_file
from ..runs.parallel import Shard, ordered_map
from ..timer import Stages
from .blobs import data_shape
from .manifest import MANIFEST, Manifest, batch_name, complete, outline, read_manifest, scales_of
from .schedule import BatchBuilder, Minibatches, Plan

PENDING = ".frcnn-pending.json"
_SAMPLED_BATCHES = 200
_FILE_OVERHEAD = 4096
_SETUP_WAIT_SECONDS = 600


def human_size(size: float) -> str:
    power = min(4, int(math.log10(max(size, 1)) // 3))
    return f"{size / 1000**power:,.{1 if power else 0}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def batch_bytes(batches: Minibatches) -> float:
    """The mean size of a batch's file, estimated from the first epoch."""
    config, sizes = batches.config, []
    for index in range(0, batches.epoch_length, -(-batches.epoch_length // _SAMPLED_BATCHES)):
        shape = data_shape(
            [(entry.width, entry.height) for entry, _ in batches.plan(index)[1]], scales_of(batches, index)
        )
        sizes.append(math.prod(shape) * np.dtype(batches.build.dtype).itemsize)
    columns = 0 if config.has_rpn else 6 + 12 * batches.roidb.num_classes * config.bbox_reg
    return float(np.mean(sizes)) + 4 * columns * config.batch_size + _FILE_OVERHEAD


@dataclass(frozen=True)
class _WriteJob:
    build: BatchBuilder
    folder: Path
    scratch: Path

    def __call__(self, plan: Plan) -> Stages:
        stages = Stages()
        blobs = self.build(plan, stages)
        if sum(blob.nbytes for blob in blobs.values()) > MAX_BYTES:
            raise SettingError("a batch is over the limit of 4 GiB; lower TRAIN.IMS_PER_BATCH or TRAIN.SCALES")
        # Dask may run a task twice, so the name is unique.
        with whole_file(self.folder / batch_name(plan[0]), self.scratch / uuid.uuid4().hex, sync=False) as file:
            write_npz(file, blobs)
        stages.finish("write")
        return stages


class Dump:
    """Use as: `with dump.open(...)`, then consume `dump.write(...)`."""

    def __init__(self, batches: Minibatches, folder: Path, shard: Shard) -> None:
        self.batches, self.folder, self.shard = batches, folder, shard
        self.own = shard.of(len(batches))
        self.done: set[int] = set()
        self._outline = outline(batches)
        stamp = stamp_files(str(entry.image) for entry in batches.roidb.plain)
        self._pending = msgspec.structs.replace(self._outline, digest=self._outline.digest + stamp)
        self._scratch = folder / f".frcnn-{shard.number}-of-{shard.total}"
        self._lock = folder / f"{self._scratch.name}.lock"

    def _present(self) -> set[int]:
        names = (re.fullmatch(r"(\d{6}|[1-9]\d{6,})\.npz", name) for name in os.listdir(self.folder))
        return {int(match[1]) for match in names if match}

    def _setting_up(self) -> AbstractContextManager[None]:
        return locked(self.folder / ".frcnn-setup.lock", self.folder, _SETUP_WAIT_SECONDS)

    def _exclude_others(self, keep_siblings: bool) -> None:
        """Raises if another run is alive, and clears up after dead ones. Siblings are the other shards of this job."""
        for lock in self.folder.glob(".frcnn-*-of-*.lock"):
            if lock != self._lock and not (keep_siblings and lock.name.endswith(f"-of-{self.shard.total}.lock")):
                with locked(lock, self.folder):
                    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)

    def _continues(self, pending: Manifest | None, finished: Manifest | None) -> bool:
        """Whether what the folder holds is this same job."""
        if pending or not finished:
            return pending == self._pending
        written = (self.folder / MANIFEST).stat().st_mtime_ns
        return msgspec.structs.replace(finished, batches=[], annotations={}) == self._outline and all(
            os.stat(str(entry.image)).st_mtime_ns <= written for entry in self.batches.roidb.plain
        )

    def _claim(self, resume: bool, force: bool) -> None:
        pending, finished = read_manifest(self.folder / PENDING), read_manifest(self.folder / MANIFEST)
        earlier, continues, present = pending or finished, self._continues(pending, finished), self._present()
        self._exclude_others(keep_siblings=continues)
        own = {index for index in present if index in self.own}
        if resume and continues:
            self.done, stale = own, set()
        elif resume and earlier and not force:
            raise FrcnnError(
                f"cannot resume {self.folder}: the dataset or settings have changed; use --force to start again"
            )
        else:
            reach = max(len(self.batches), earlier.count if earlier else 0)
            stale = own if continues else {index for index in present if index < reach}
            if not force and (stale or (not continues and (self.folder / MANIFEST).exists())):
                advice = "--resume finishes it, and --force" if pending else "--force"
                raise FrcnnError(f"{self.folder} already holds a dump; {advice} replaces it")

        paths = [self.folder / batch_name(index) for index in stale]
        needed = batch_bytes(self.batches) * (len(self.own) - len(self.done))
        free = shutil.disk_usage(self.folder).free + sum(path.stat().st_size for path in paths)
        if needed > free:
            raise FrcnnError(
                f"{self.folder}: the batches need about {human_size(needed)}, but the disk has {human_size(free)} "
                "free; lower --count, or use --dtype float16"
            )
        # In this order, a kill at any point leaves every batch file accounted for.
        if continues:
            self._write_manifest(PENDING, self._pending)
        elif finished and not pending:
            os.replace(self.folder / MANIFEST, self.folder / PENDING)
        for path in [self.folder / MANIFEST, *paths]:
            path.unlink(missing_ok=True)
        self._write_manifest(PENDING, self._pending)

    def _write_manifest(self, name: str, manifest: Manifest) -> None:
        with whole_file(self.folder / name, self._scratch / name) as file:
            file.write(msgspec.json.encode(manifest) + b"\n")

    @contextmanager
    def open(self, resume: bool, force: bool) -> Iterator[None]:
        if self.folder.exists() and not self.folder.is_dir():
            raise FrcnnError(f"{self.folder} is a file; give -o a folder")
        with ExitStack() as stack:
            if not self.folder.exists():
                stack.callback(remove_if_empty, self.folder)
            with self._setting_up():
                stack.enter_context(locked(self._lock, self.folder))
                stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
                self._scratch.mkdir(exist_ok=True)
                self._claim(resume, force)
            yield

    def write(self, workers: int | None = None, scheduler: str | None = None) -> Iterator[Stages]:
        """Writes the missing batches. Whichever shard completes the folder writes the manifest."""
        job = _WriteJob(self.batches.build, self.folder.absolute(), self._scratch.absolute())
        plans = (self.batches.plan(index) for index in self.own if index not in self.done)
        yield from ordered_map(job, plans, workers, scheduler)
        with self._setting_up():
            if self._present().issuperset(range(len(self.batches))):
                self._write_manifest(MANIFEST, complete(self._outline, self.batches, os.path.realpath(self.folder)))
                (self.folder / PENDING).unlink(missing_ok=True)
