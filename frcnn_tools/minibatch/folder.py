"""A dump's folder, which shards can share: which files in it are ours, and who may write there.

Each batch appears by a rename, and manifest.json appears last. Until then a hidden outline of it says what the folder
is for.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import msgspec

from ..errors import FrcnnError, listed
from ..files.locks import locked
from ..files.outputs import remove_if_empty, whole_file
from ..runs.parallel import Shard
from ..runs.resume import Found, may_reuse
from .disk_space import require_space
from .manifest import MANIFEST, PENDING, Manifest, batch_name, read_manifest
from .stamps import read_stamp

_SETUP_WAIT_SECONDS = 600


def _obstacle(earlier: Manifest, outline: Manifest) -> str | None:
    """Why `outline`'s job may not take over the earlier one's files."""
    before, now = earlier.settings, outline.settings
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        return f"it was made with other settings ({listed(changed, 3)})"
    epochs_before, epochs_now = (job.count / (job.epoch_length or 1) for job in (earlier, outline))
    if outline.count < earlier.count and epochs_now < epochs_before:
        return f"it was made with other settings ({earlier.count:,} batches, not {outline.count:,})"
    return None


class DumpFolder:
    """One shard's hold on the folder."""

    def __init__(self, path: Path, outline: Manifest, shard: Shard) -> None:
        self.path, self.outline, self.shard = path, outline, shard
        self.own = shard.of(outline.count)
        self.scratch = path / f".frcnn-{shard.number}-of-{shard.total}"
        self._lock = path / f"{self.scratch.name}.lock"

    def file(self, number: int) -> Path:
        return self.path / batch_name(number)

    def present(self) -> set[int]:
        names = (re.fullmatch(r"([0-9]{6}|[1-9][0-9]{6,})\.npz", name) for name in os.listdir(self.path))
        return {int(match[1]) for match in names if match}

    def _setting_up(self) -> AbstractContextManager[None]:
        return locked(self.path / ".frcnn-setup.lock", self.path, _SETUP_WAIT_SECONDS)

    def _exclude_others(self, keep_siblings: bool) -> None:
        """Raises if another run is alive, and clears up after dead ones. Siblings are the other shards of this job."""
        for scratch in self.path.glob(".frcnn-*-of-*[0-9]"):
            if scratch != self.scratch and not (keep_siblings and scratch.name.endswith(f"-of-{self.shard.total}")):
                with locked(scratch.with_name(f"{scratch.name}.lock"), self.path):
                    shutil.rmtree(scratch, ignore_errors=True)

    def _our_batches(self, earlier_count: int) -> set[int]:
        """The files of the earlier job and of this one. Raises if another program's file has one of their names."""
        numbers = {number for number in self.present() if number < max(earlier_count, self.outline.count)}
        for number in sorted(numbers):
            if number >= earlier_count and not read_stamp(self.file(number)):
                raise self._not_ours(self.file(number))
        return numbers

    def _not_ours(self, path: Path) -> FrcnnError:
        return FrcnnError(
            f"{path} is not a file that frcnn wrote, and is never replaced; move it, or choose another -o"
        )

    def _claim(self, resume: bool, force: bool, batch_bytes: float) -> list[Path]:
        pending, finished = read_manifest(self.path / PENDING), read_manifest(self.path / MANIFEST)
        if not finished and os.path.lexists(self.path / MANIFEST):
            raise self._not_ours(self.path / MANIFEST)
        earlier = pending or finished
        same_job = earlier is not None and earlier.without_lists() == self.outline
        self._exclude_others(keep_siblings=same_job)
        ours = self._our_batches(earlier.count if earlier else 0)
        own = {number for number in ours if number in self.own}
        in_the_way = own if same_job else ours

        obstacle = _obstacle(earlier, self.outline) if earlier else None
        if pending and in_the_way and not (same_job or resume or force):
            advice = "--force" if obstacle else "--resume on every shard brings it up to date, and --force"
            cause = obstacle or "the dataset or the number of batches has changed"
            raise FrcnnError(f"{self.path} already holds part of a dump, but {cause}; {advice} starts again")
        found = Found.NOTHING if not in_the_way else Found.UNFINISHED if pending else Found.FINISHED
        reuses = may_reuse(self.path, found, resume=resume, force=force, obstacle=obstacle)
        surplus = [self.file(number) for number in sorted(ours) if number >= self.outline.count]
        doomed = [] if reuses else [self.file(number) for number in in_the_way]
        require_space(self.path, batch_bytes * (len(self.own) - (len(own) if reuses else 0)), doomed)

        # In this order, a kill at any point leaves every batch file accounted for.
        if finished:
            os.replace(self.path / MANIFEST, self.path / PENDING)
        for path in doomed:
            path.unlink()
        set_aside = [path.replace(self.scratch / f"surplus-{path.name}") for path in surplus] if reuses else []
        self._write(PENDING, self.outline)
        return [*map(self.file, sorted(own)), *set_aside] if reuses else []

    def _write(self, name: str, manifest: Manifest) -> None:
        with whole_file(self.path / name, self.scratch / name) as file:
            file.write(msgspec.json.encode(manifest) + b"\n")

    @contextmanager
    def claimed(self, resume: bool, force: bool, batch_bytes: float) -> Iterator[list[Path]]:
        """Holds the folder, and yields the earlier batch files that may still be of use."""
        with ExitStack() as stack:
            if not self.path.exists():
                stack.callback(remove_if_empty, self.path)
            with self._setting_up():
                stack.enter_context(locked(self._lock, self.path))
                stack.callback(shutil.rmtree, self.scratch, ignore_errors=True)
                self.scratch.mkdir(exist_ok=True)
                earlier_files = self._claim(resume, force, batch_bytes)
            yield earlier_files

    def move_into_place(self, files: dict[int, Path]) -> None:
        """Gives each file its number. They go by the scratch folder, as one may take another's place."""
        staged = {number: path.replace(self.scratch / batch_name(number)) for number, path in files.items()}
        for number, path in staged.items():
            path.replace(self.file(number))

    def finish(self, manifest: Manifest) -> None:
        with self._setting_up():
            # A shard that was started again meanwhile has removed its files, and will finish the dump itself.
            if self.present().issuperset(range(manifest.count)):
                self._write(MANIFEST, manifest)
                (self.path / PENDING).unlink(missing_ok=True)
