"""`frcnn propose`: from images to a proposals file."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import msgspec

from ..config import Config, ConfigLike, as_config
from ..datasets.entry import DatasetOptions
from ..errors import FrcnnError, SettingError
from ..files.outputs import Inputs, output_file
from ..files.paths import StrPath
from ..rpn.graph import model_path
from ..rpn.net import load_model
from ..rpn.proposer import DEFAULT_TOP, Proposer
from ..rpn.tiling import Tiled
from ..runs.fingerprints import digest, digest_all
from ..runs.forks import ITEMS_A_WORKER, forked_map
from ..runs.parallel import Shard, ordered_map, usable_cpus
from ..runs.shards import forget_shard, note_shard
from ..timer import Stages
from .formats.table import JSONL, format_for, is_standard_stream
from .job import Outcome, ProposeJob
from .record import require_valid_top
from .selective_search import SelectiveSearch
from .sources import Source, Survey, find_sources
from .store import Redo, ResultStore, require_nameable, write_lines
from .write import folder_of, standard_output

# Past this, an object of a few dozen pixels is too small for a network to see.
MUCH_SHRUNK = 8


@dataclass
class ProposeReport:
    """How a run stands."""

    images: int  # of this shard
    survey: Survey = field(repr=False)
    kept: int = 0  # results of an earlier run
    made: int = 0
    skipped: list[str] = field(default_factory=list)  # each bad image, with the cause
    much_shrunk: int = 0  # of those made, how many the method shrank more than MUCH_SHRUNK times
    redo: Redo | None = None  # why the results of an earlier run could not be kept

    @property
    def warnings(self) -> list[str]:
        """About the files and frames that were passed over."""
        return self.survey.warnings


class Watcher(Protocol):
    """Is told how a run goes."""

    def start(self, report: ProposeReport) -> None: ...

    def step(self, stages: Stages, problem: str | None) -> None:
        """After each image."""


def _proposer(model: StrPath | Proposer, preset: str | None, config: Config, device: str, threads: int) -> Proposer:
    if isinstance(model, str | os.PathLike):
        return load_model(model, preset, config, device, threads)
    if isinstance(model, SelectiveSearch):
        return SelectiveSearch(model.quality, config.test_rpn_score_thresh or model.min_score)
    if preset or config.given or device != "cpu" or not hasattr(model, "propose"):
        raise SettingError("model is a name, a path, or a loaded net with no preset, config, min_score or device")
    return model.single_threaded()


def _outcomes(
    job: ProposeJob, sources: Sequence[Source], workers: int | None, scheduler: str | None
) -> AbstractContextManager[Iterator[Outcome]]:
    # Processes do not wait for one another's Python. Tiles share one pool of threads.
    if scheduler or isinstance(job.net, Tiled) or len(sources) < ITEMS_A_WORKER * (workers or usable_cpus()):
        return closing(ordered_map(job, sources, workers, scheduler, in_bursts=True))
    return forked_map(job, sources, workers)


def _lines(
    job: ProposeJob,
    sources: Sequence[Source],
    report: ProposeReport,
    watcher: Watcher | None,
    workers: int | None,
    scheduler: str | None,
) -> Generator[bytes, None, None]:
    if watcher:
        watcher.start(report)
    with _outcomes(job, sources, workers, scheduler) as outcomes:
        for outcome in outcomes:
            yield outcome.line
            if outcome.problem:
                report.skipped.append(outcome.problem)
            report.made += not outcome.problem
            report.much_shrunk += outcome.shrink_factor > MUCH_SHRUNK
            report.survey.passed_over.add_frames(outcome.image, outcome.frames)
            if watcher:
                watcher.step(outcome.stages, outcome.problem)


def propose_to_file(
    sources: StrPath | Sequence[StrPath],
    output: StrPath = "proposals.jsonl",
    format: str | None = None,
    *,
    model: StrPath | Proposer = "default",
    preset: str | None = None,
    config: ConfigLike = None,
    device: str = "cpu",
    top: int | None = None,
    min_score: float | None = None,
    tile: int | None = None,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
    force: bool = False,
    resume: bool = False,
    workers: int | None = None,
    shard: tuple[int, int] = (0, 1),
    scheduler: str | None = None,
    inputs: Inputs = (),
    watcher: Watcher | None = None,
) -> ProposeReport:
    """The arguments are `frcnn propose`'s, and `model` may also be a loaded net or a SelectiveSearch.

    A bad image does not raise: it is in the report's `skipped`. `inputs` are more files that must not be replaced.
    """
    arguments = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not all(isinstance(path, str | os.PathLike) for path in (*arguments, output)) or not arguments:
        raise FrcnnError("propose_to_file takes one path or a list of paths, and then the output's path")
    chosen, settings, part = format_for(output, format), as_config(config), Shard(*shard).validated()
    if part.total > 1 and chosen is not JSONL:
        raise SettingError("only jsonl shards can be joined; cat them, then use `frcnn convert`")
    if resume and is_standard_stream(output):
        raise SettingError("--resume needs a file; give -o a file name")
    if min_score is not None:
        given = as_config({"TEST.RPN_SCORE_THRESH": min_score})
        settings = msgspec.structs.replace(
            settings, test_rpn_score_thresh=given.test_rpn_score_thresh, given=settings.given | given.given
        )
    top = (settings.test_rpn_post_nms_top_n or DEFAULT_TOP) if top is None else top
    require_valid_top(top)

    survey = Survey()
    everything = find_sources(arguments, DatasetOptions(split, images, image_list, classes, ignore_exif), survey)
    own = everything[part.of(len(everything)).start : part.of(len(everything)).stop]
    # Many images or tiles run side by side, a thread each; a few images share out the threads.
    threads = 1 if tile else max(1, (workers or usable_cpus()) // len(everything))
    net = _proposer(model, preset, settings, device, threads)
    net = net if tile is None else Tiled(net, tile, workers)
    job, report = ProposeJob(net, int(top), folder_of(output), net.meta), ProposeReport(len(own), survey)

    if is_standard_stream(output):
        require_nameable(own, chosen, job.folder)
        with standard_output(chosen) as file, closing(_lines(job, own, report, watcher, workers, scheduler)) as lines:
            write_lines(lines, own, chosen, file, job.folder)
        return report

    model_file = model_path(model) if isinstance(model, str | os.PathLike) else getattr(model, "path", None)
    named = (model_file, image_list, classes, config if isinstance(config, str | os.PathLike) else None)
    path = output_file(output, chain(named, inputs, *survey.files_read, (source.image for source in everything)))
    store = ResultStore(path, chosen, job, own)
    with store.open(everything, resume, force, workers):
        require_nameable(own, chosen, job.folder)
        report.kept, report.redo = store.kept, store.redo
        with closing(_lines(job, store.remaining(), report, watcher, workers, scheduler)) as lines:
            store.save(lines)
        forget_shard(path)
        if part.total > 1:
            places = [os.path.abspath(place) for place in (*arguments, images, image_list) if place]
            work = digest(places, split, job.meta(ignore_exif))
            note_shard(path, part, work, digest_all(source.id for source in everything))
    return report
