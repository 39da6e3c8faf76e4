from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frcnn_tools.errors import SettingError, counted
from frcnn_tools.proposals.formats.table import format_for, is_standard_stream

from .options import (
    PATH_OR_DASH,
    TOP,
    complete_model,
    config_options,
    dataset_options,
    example,
    format_option,
    long_run_options,
    name_of_output,
    preset_option,
    read_config,
)
from .progress import Progress, quiet_option, resumable, say, warn

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import DatasetOptions
    from frcnn_tools.proposals.run import ProposeReport
    from frcnn_tools.timer import Stages


def _default_output(format: str | None, shard: tuple[int, int]) -> str:
    """Shards' names sort in order, so that `cat proposals-*.jsonl` joins them."""
    number, total = shard
    part = f"-{number:0{len(str(total))}d}-of-{total}" if total > 1 else ""
    return f"proposals{part}{format_for(None, format).suffix}"


class _Display:
    """Shows a run as it goes."""

    def __init__(self, output: str, resume: bool, stack: ExitStack) -> None:
        self._output, self._resume, self._stack = output, resume, stack

    def start(self, report: "ProposeReport") -> None:
        if self._resume:
            say(f"resuming after {report.kept} of {report.images} images")
        if report.redo:
            say(f"making all of {self._output} again: {report.redo.value}")
        if not is_standard_stream(self._output):
            self._stack.enter_context(resumable())
        self.progress = self._stack.enter_context(Progress("im_proposals", "image", report.images, report.kept))

    def step(self, stages: "Stages", problem: str | None) -> None:
        if problem:
            self.progress.say(f"skipped {problem}")
        self.progress.step(stages)


def _summarize(report: "ProposeReport", output: str) -> None:
    from frcnn_tools.proposals.run import MUCH_SHRUNK

    for warning in report.warnings:
        warn(f"warning: {warning}")
    if report.much_shrunk:
        warn(
            f"warning: {counted(report.much_shrunk, 'image')} had to be shrunk more than {MUCH_SHRUNK} times, "
            "which hides small objects; --tile 600 looks closer"
        )
    skipped = f"; skipped {len(report.skipped):,}" if report.skipped else ""
    say(f"wrote proposals for {counted(report.kept + report.made, 'image')} to {name_of_output(output)}{skipped}")


@click.command(
    short_help="Find likely objects in images.",
    epilog=example(
        "frcnn propose images/",
        "frcnn propose VOC2007 --split trainval --top 2000 --format detectron2 -o voc.pkl",
        "find . -name '*.jpg' | frcnn propose - -o - --min-score 0.3 -q",
    ),
)
@click.argument("source", nargs=-1, required=True, type=PATH_OR_DASH)
@click.option("-o", "--output", type=PATH_OR_DASH, metavar="FILE", help="Or - for stdout.  [default: proposals.jsonl]")
@click.option("--top", type=TOP, metavar="N", help="Boxes for each image, at most.  [default: 300]")
@click.option("--min-score", type=click.FloatRange(0, 1), metavar="S", help="Keep only boxes that score at least S.")
@click.option("--tile", type=int, metavar="PIXELS", help="Also look at large images in overlapping tiles of this size.")
@click.option(
    "--model", metavar="NAME|FILE", shell_complete=complete_model, help="fast, default, accurate, or an ONNX file."
)
@preset_option
@click.option("--method", type=click.Choice(["rpn", "selective-search"]), default="rpn")
@click.option("--mode", type=click.Choice(["fast", "quality"]), help="Of Selective Search.  [default: fast]")
@format_option
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@config_options
@dataset_options
@long_run_options
@quiet_option
def propose(
    source: tuple[str, ...],
    output: str | None,
    top: int | None,
    min_score: float | None,
    tile: int | None,
    model: str | None,
    preset: str | None,
    method: str,
    mode: str | None,
    format: str | None,
    device: str,
    cfg: Path | None,
    assignments: tuple[str, ...],
    options: "DatasetOptions",
    force: bool,
    resume: bool,
    workers: int | None,
    shard: tuple[int, int],
    scheduler: str | None,
) -> None:
    """Write region proposals for each image of SOURCE.

    SOURCE is an image, a folder, a text list of paths (- for stdin), or a dataset. A bad image is named and skipped,
    and the exit status is then 1.
    """
    from frcnn_tools.proposals.run import propose_to_file
    from frcnn_tools.proposals.selective_search import SelectiveSearch

    if method == "rpn" and mode:
        raise SettingError("--mode goes with --method selective-search")
    if method != "rpn" and (model or preset or device != "cpu"):
        raise SettingError("--method selective-search takes no --model, --preset or --device")
    output = _default_output(format, shard) if output is None else output
    with ExitStack() as stack:
        display = _Display(output, resume, stack)
        report = propose_to_file(
            source,
            output,
            format,
            model=(model or "default") if method == "rpn" else SelectiveSearch(quality=mode == "quality"),
            preset=preset,
            config=read_config(cfg, assignments),
            device=device,
            top=top,
            min_score=min_score,
            tile=tile,
            force=force,
            resume=resume,
            workers=workers,
            shard=shard,
            scheduler=scheduler,
            inputs=[cfg],
            watcher=display,
            **vars(options),
        )
    display.progress.summarize()
    _summarize(report, output)
    if report.skipped:
        raise SystemExit(1)
