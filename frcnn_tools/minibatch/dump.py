"""`frcnn minibatch`: writes batches to a folder that shards can share and a later run can bring up to date."""

import os
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ..errors import FrcnnError, SettingError, counted
from ..files.npz import MAX_BYTES, write_npz
from ..files.outputs import output_folder, whole_file
from ..files.paths import StrPath
from ..runs.fingerprints import fingerprint
from ..runs.forks import forked_map
from ..runs.parallel import Shard, ordered_map
from ..timer import Stages
from .disk_space import batch_bytes
from .folder import DumpFolder
from .manifest import batch_name, complete, outline
from .schedule import Minibatches, Plan
from .stamps import Stamper, is_intact, read_stamp


class DumpReport(NamedTuple):
    """What one call of `write_minibatches` did. The dump is finished when nothing is `awaited`."""

    written: int
    kept: int  # from an earlier run
    awaited: int  # other shards' batches that are missing or out of date
    batch_bytes: float  # an estimate of the mean
    seconds: dict[str, float]  # that the workers spent in each stage


@dataclass(frozen=True)
class _WriteJob:
    stamper: Stamper
    folder: Path
    scratch: Path

    def __call__(self, plan: Plan) -> Stages:
        stages = Stages()
        # Before the images are read, so that one which changes in between is done again.
        stamp = self.stamper(plan)
        blobs = self.stamper.build(plan, stages)
        if sum(blob.nbytes for blob in blobs.values()) > MAX_BYTES:
            raise SettingError("a batch is over the limit of 4 GiB; lower TRAIN.IMS_PER_BATCH or TRAIN.SCALES")
        # Dask may run a task twice, so the name is unique.
        with whole_file(self.folder / batch_name(plan.number), self.scratch / uuid.uuid4().hex, sync=False) as file:
            write_npz(file, blobs, stamp)
        stages.finish("write")
        return stages


def _writing(
    job: _WriteJob, batches: Minibatches, numbers: list[int], scheduler: str | None
) -> AbstractContextManager[Iterator[Stages]]:
    if scheduler:
        return closing(ordered_map(job, map(batches.plan, numbers), batches.workers, scheduler))
    # Threads would queue for the GIL over anchor targets and RoIs, which take many small steps.
    return forked_map(lambda number: job(batches.plan(number)), numbers, batches.workers)


def _due_stamps(batches: Minibatches, stamper: Stamper, numbers: Iterable[int]) -> dict[int, bytes]:
    plans = list(map(batches.plan, numbers))
    stamps = ordered_map(partial(stamper, fingerprint_of=cache(fingerprint)), plans, batches.workers)
    return {plan.number: stamp for plan, stamp in zip(plans, stamps, strict=True)}


def _keep_what_holds(batches: Minibatches, stamper: Stamper, folder: DumpFolder, files: list[Path]) -> set[int]:
    """Returns the numbers of the batches that `files` supply. A file whose batch has moved is renamed."""
    due = _due_stamps(batches, stamper, folder.own)
    wanted = set(due.values())

    def useful_stamp(path: Path) -> bytes | None:
        stamp = read_stamp(path)
        return stamp if stamp in wanted and is_intact(path) else None

    stamps = dict(zip(files, ordered_map(useful_stamp, files, batches.workers), strict=True))
    in_place = {number for number, stamp in due.items() if stamps.get(folder.file(number)) == stamp}
    for number in in_place:
        del due[number], stamps[folder.file(number)]
    spare = defaultdict(list)
    for path, stamp in stamps.items():
        spare[stamp].append(path)
    moved = {number: spare[stamp].pop() for number, stamp in due.items() if spare[stamp]}
    folder.move_into_place(moved)
    return in_place | moved.keys()


def _outdated(batches: Minibatches, stamper: Stamper, folder: DumpFolder) -> int:
    """How many of the other shards' batches were made from something else than this shard sees."""
    due = _due_stamps(batches, stamper, (number for number in range(len(batches)) if number not in folder.own))
    return sum(read_stamp(folder.file(number)) != stamp for number, stamp in due.items())


def write_minibatches(
    batches: Minibatches,
    output: StrPath = "minibatches",
    *,
    resume: bool = False,
    force: bool = False,
    shard: tuple[int, int] = (0, 1),
    scheduler: str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> DumpReport:
    """Writes a file for each batch. Whichever shard completes the folder writes the manifest.

    The arguments are `frcnn minibatch`'s flags. `progress` is first called with the number of batches that were kept.
    """
    if not isinstance(batches, Minibatches):
        raise SettingError(f"write_minibatches takes Minibatches(roidb), not {type(batches).__name__}")
    if not isinstance(output, str | os.PathLike):
        raise SettingError(f"output is a folder's path, not {type(output).__name__}")
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise SettingError(f"shard is a pair (I, N), not {shard!r}")
    folder = DumpFolder(output_folder(output), outline(batches), Shard(*shard).validated())
    stamper, size = Stamper.of(batches.build, folder.outline), batch_bytes(batches)
    with folder.claimed(resume, force, size) as earlier_files:
        kept = _keep_what_holds(batches, stamper, folder, earlier_files) if earlier_files else set()
        progress(len(kept), len(folder.own))

        job = _WriteJob(stamper, folder.path.absolute(), folder.scratch.absolute())
        seconds: Counter[str] = Counter()
        with _writing(job, batches, [number for number in folder.own if number not in kept], scheduler) as written:
            for done, stages in enumerate(written, len(kept) + 1):
                seconds.update(stages)
                progress(done, len(folder.own))

        missing = len(batches) - sum(number < len(batches) for number in folder.present())
        outdated = 0 if missing else _outdated(batches, stamper, folder)
        # With either flag, the other shards may simply not have come to theirs yet.
        if outdated and not (resume or force):
            raise FrcnnError(
                f"{output}: the images of {counted(outdated, 'batch')} have changed since other shards wrote them, or "
                "the files are damaged; run every shard again with --resume"
            )
        if not (missing or outdated):
            folder.finish(complete(folder.outline, batches, folder.path))
    return DumpReport(len(folder.own) - len(kept), len(kept), missing or outdated, size, dict(seconds))
