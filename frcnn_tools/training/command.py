"""`frcnn model train`: holds images out, trains, measures, and writes the model only if it is better."""

import glob
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from .. import limits
from ..datasets.entry import Dataset, DatasetOptions, Entry
from ..datasets.load import load_for_training
from ..errors import FrcnnError, SettingError, counted, printable
from ..files.locks import locked
from ..files.outputs import hidden_sibling, output_file, refuse_existing, whole_file
from ..files.paths import StrPath
from ..proposals.generate import imdb_proposals
from ..proposals.recall import DEFAULT_TOPS, RecallFigures, counted_objects, evaluate_recall
from ..rpn.convert.onnx_files import stamp, verified
from ..rpn.description import Description
from ..rpn.net import Net, load_model
from ..rpn.proposer import DEFAULT_TOP, Proposals
from ..runs.fingerprints import digest
from ..runs.resume import Found, may_reuse
from .threshold import Threshold, measure_threshold
from .views import Sample

DEFAULT_MINUTES = 5
PROGRESS_STEPS = 100
_HELD_OUT_SHARE = 0.1
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 2, 50


class TrainingReport(NamedTuple):
    path: Path | None  # None if the result was worse than its start, and so was not written
    before: dict[int, RecallFigures] | None  # on the held-out images; ImageNet's trunk proposes nothing
    after: dict[int, RecallFigures]
    threshold: Threshold
    description: Description
    held_out: list[Entry]


def _hold_out(dataset: Dataset) -> tuple[list[Entry], list[Entry]]:
    """Those to train on, and those to measure on, which are spread evenly over the labelled images."""
    labelled = list({entry.image: entry for entry in dataset.plain if len(counted_objects(entry))}.values())
    if len(labelled) < 2:
        raise FrcnnError(
            f"{dataset.path} has {counted(len(labelled), 'image')} with an object that is not marked hard; "
            "training needs at least 2, and 20 or more work much better"
        )
    count = min(max(round(_HELD_OUT_SHARE * len(labelled)), _FEWEST_HELD_OUT), _MOST_HELD_OUT, len(labelled) // 2)
    held_out = [labelled[(2 * index + 1) * len(labelled) // (2 * count)] for index in range(count)]
    images = {entry.image for entry in held_out}
    return [entry for entry in dataset.plain if entry.image not in images], held_out


def _digest_of(sample: Sample) -> str:
    status = os.stat(sample.image)
    return digest(*sample, status.st_size, status.st_mtime_ns)


@contextmanager
def _checkpoint(output: Path, job: str, resume: bool, force: bool) -> Iterator[Path]:
    """The hidden file that holds the work so far. It is named after the job, and removed when that is done."""
    path = hidden_sibling(output, f"{job}.checkpoint")
    with locked(hidden_sibling(output, "lock"), output):
        earlier = list(output.parent.glob(f".{glob.escape(output.name)}.{'[0-9a-f]' * len(job)}.checkpoint"))
        found = Found.UNFINISHED if earlier else Found.NOTHING
        obstacle = None if path.exists() else "the dataset or options have changed"
        if not may_reuse(output, found, resume=resume, force=force, obstacle=obstacle):
            refuse_existing(output, force)
            for stale in earlier:
                stale.unlink()
        yield path
        path.unlink()


def _limits(minutes: float | None, steps: int | None, seed: int) -> tuple[float, float]:
    """The most steps, and the most seconds."""
    if minutes is not None and steps is not None:
        raise SettingError("give --minutes or --steps, not both")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise SettingError(f"the seed is a whole number from 0 to {2**32 - 1}, not {seed!r}")
    if steps is not None:
        if not (isinstance(steps, Integral) and steps >= 1):
            raise SettingError(f"steps is a whole number from 1, not {steps!r}")
        return int(steps), math.inf
    minutes = DEFAULT_MINUTES if minutes is None else minutes
    if not (isinstance(minutes, Real) and 0 < minutes < math.inf):
        raise SettingError(f"minutes is a number above 0, not {minutes!r}")
    return math.inf, 60.0 * minutes


def _propose(net: Net, entries: Sequence[Entry]) -> list[Proposals]:
    """With enough boxes for the most crowded image."""
    top = max(DEFAULT_TOP, 3 * max(len(counted_objects(entry)) for entry in entries))
    return list(imdb_proposals(net, entries, min(top, limits.MAX_PROPOSALS)))


def _is_worse(before: dict[int, RecallFigures] | None, after: dict[int, RecallFigures]) -> bool:
    return before is not None and (after[DEFAULT_TOP]["ar"] or 0) < (before[DEFAULT_TOP]["ar"] or 0)


def train_model(
    dataset: StrPath | Dataset,
    output: StrPath,
    *,
    start: StrPath = "default",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 3,
    resume: bool = False,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> TrainingReport:
    """Trains a proposal network on a dataset's objects, for five minutes unless `minutes` or `steps` is given.

    `dataset` is a path, or what `load_roidb` returned. `start` is a bundled model, "imagenet", or a file that this
    function wrote. `progress` is told the share done, in percent.
    """
    most_steps, most_seconds = _limits(minutes, steps, seed)
    try:
        from .fitting import fit
        from .loop import Budget
    except ImportError as error:
        raise FrcnnError(f"training needs PyTorch ({error}); install frcnn with its `train` extra") from None
    if not isinstance(dataset, Dataset):
        dataset = load_for_training(dataset, DatasetOptions())
    net = None if start == "imagenet" else load_model(start, threads=1)
    path = output_file(output, chain([net.path] if net else [], dataset.input_files()))
    trained_on, held_out = _hold_out(dataset)
    samples = [Sample.of(entry) for entry in trained_on]
    job = digest(net and net.graph.digest, most_steps, most_seconds, seed, *map(_digest_of, samples))

    def figures_of(found: Sequence[Proposals]) -> dict[int, RecallFigures]:
        return evaluate_recall(found, held_out, DEFAULT_TOPS, by_class=True, classes=dataset.classes)

    def on_share_done(share: float) -> None:
        if progress:
            progress(int(share * PROGRESS_STEPS), PROGRESS_STEPS)

    with _checkpoint(path, job, resume, force) as checkpoint:
        before = figures_of(_propose(net, held_out)) if net else None
        name = printable(Path(dataset.path).absolute().name)
        graph, description = fit(
            samples, net, name, Budget(most_steps, most_seconds), int(seed), checkpoint, on_share_done
        )
        with verified(stamp(graph, description), path) as trained:
            found = _propose(trained, held_out)
        after, threshold = figures_of(found), measure_threshold(found, held_out)
        description = replace(description, threshold=threshold.score)
        is_worse = _is_worse(before, after)
        if not is_worse:
            with whole_file(path) as file:
                file.write(stamp(graph, description).SerializeToString())
    return TrainingReport(None if is_worse else path, before, after, threshold, description, held_out)
