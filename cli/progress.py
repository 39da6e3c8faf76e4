"""All that the commands print: reports to stdout; progress, notes and summaries to stderr."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from frcnn_tools.errors import FrcnnError, counted, printable
from frcnn_tools.timer import Timer

if TYPE_CHECKING:
    from frcnn_tools.datasets.entry import Dataset

_SECONDS_BETWEEN_LINES = 2
_QUIET = "frcnn.quiet"


quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, quiet: ctx.meta.update({_QUIET: quiet}),
    help="Print no progress or summary, only warnings and errors.",
)


def _is_quiet() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(_QUIET))


def show(report: str = "") -> None:
    """Prints a command's result as text."""
    click.echo(printable(report))


def warn(message: str) -> None:
    """Prints what the user must see even with --quiet: whatever was skipped, dropped or doubtful."""
    click.echo(printable(message), err=True)


def say(message: str) -> None:
    """Prints progress or a summary."""
    if not _is_quiet():
        warn(message)


def report_dataset(dataset: "Dataset") -> None:
    """What was tidied, and what --drop-bad left out."""
    from frcnn_tools.datasets.rules import error_lines

    for what, count in dataset.adjusted.items():
        say(f"adjusted: {what}: {count:,}")
    for finding in dataset.findings:
        warn(f"warning: {finding.message}")
    if dataset.dropped:
        warn("\n  ".join([f"dropped {counted(len(dataset.dropped), 'bad entry')}:", *error_lines(dataset.dropped)]))


@contextmanager
def resumable() -> Iterator[None]:
    """Says that work which was cut short is not lost."""
    try:
        yield
    except KeyboardInterrupt:
        raise FrcnnError("interrupted; add --resume to the same command to finish") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FrcnnError(
            f"cannot write the output: {error.strerror or error}; put that right, then add --resume"
        ) from None


class Progress:
    """A bar on a terminal, and a line every few seconds elsewhere."""

    def __init__(self, label: str, unit: str, total: int, done: int = 0) -> None:
        self._label, self._unit, self._total, self._before = label, unit, total, done
        self._timer, self._last_line = Timer(), 0.0
        self._stages: dict[str, float] = {}
        self._bar: Any = None
        if sys.stderr.isatty() and not _is_quiet():
            from tqdm import tqdm

            # Its watchdog is a thread, and `forked_map` makes no copies of a process that has one.
            tqdm.monitor_interval = 0
            self._bar = tqdm(desc=label, total=total, initial=done, unit=unit, leave=False, dynamic_ncols=True)

    def __enter__(self) -> "Progress":
        self._timer.tic()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def done(self) -> int:
        return self._before + self._timer.calls

    def step(self, stages: Mapping[str, float] | None = None) -> None:
        timer = self._timer
        average = timer.toc()
        timer.tic()
        for name, seconds in (stages or {}).items():
            self._stages[name] = self._stages.get(name, 0) + seconds
        if self._bar is not None:
            self._bar.set_postfix_str(f"{average:.3f}s/{self._unit}", refresh=False)
            self._bar.update()
        elif self.done == self._total or timer.total_time - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = timer.total_time
            say(f"{self._label}: {self.done}/{self._total} {average:.3f}s")

    def advance_to(self, done: int) -> None:
        while self.done < done:
            self.step()

    def say(self, message: str) -> None:
        """A warning, clear of the bar."""
        if self._bar is not None:
            self._bar.clear()
        warn(message)

    def summarize(self, seconds: float | None = None) -> None:
        calls, seconds = self._timer.calls, seconds or self._timer.total_time
        if calls:
            say(f"{counted(calls, self._unit)} in {seconds:.2f} s ({calls / seconds:,.1f} a second)")
        if self._stages:
            times = ", ".join(f"{name} {1000 * total / calls:.1f} ms" for name, total in self._stages.items())
            say(f"a worker's time for each {self._unit}: {times}")


@contextmanager
def progress_of_stages(unit: str) -> Iterator[Callable[[str, int, int], None]]:
    """Yields the `progress(stage, done, total)` that a library call takes. On success, sums up its last stage."""
    shown: dict[str, Progress] = {}
    started = reported = time.perf_counter()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal started, reported
        if stage not in shown:
            stack.close()
            shown[stage], started = stack.enter_context(Progress(stage, unit, total)), reported
        shown[stage].advance_to(done)
        reported = time.perf_counter()

    with ExitStack() as stack:
        yield report
    if shown:
        shown.popitem()[1].summarize(time.perf_counter() - started)


@contextmanager
def progress_of(label: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """`progress_of_stages` for a call with one stage, which takes `progress(done, total)`."""
    with progress_of_stages(unit) as report:
        yield partial(report, label)
