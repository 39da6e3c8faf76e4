"""Runs a function over items, in order, in copies of this process. It suits work that mostly holds the GIL.

The standard library's pools cannot end a busy worker, and they add a twentieth to the time of a short command.
"""

import ctypes
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle, islice
from typing import Any, BinaryIO, TypeVar

from ..errors import FrcnnError
from .parallel import ordered_map, usable_cpus

T = TypeVar("T")
R = TypeVar("R")
# Below this, a copy costs more than it saves.
_ITEMS_A_WORKER = 16
_SECONDS_BETWEEN_SENDS = 0.02
_PR_SET_PDEATHSIG = 1


def _can_fork() -> bool:
    """A copy has none of the other threads, and would wait for ever for a lock that one of them held."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def _send(results: Iterable[object], pipe: BinaryIO) -> None:
    """Writes them in lists, each with the error that ended the work, if one did."""
    ready, sent, failure = [], 0.0, None
    try:
        for result in results:
            ready.append(result)
            if time.monotonic() - sent > _SECONDS_BETWEEN_SENDS:
                pickle.dump((ready, None), pipe)
                pipe.flush()
                ready, sent = [], time.monotonic()
    except Exception as error:
        error.add_note(traceback.format_exc())
        failure = error
    pickle.dump((ready, failure), pipe)
    pipe.flush()


def _received(pipe: BinaryIO) -> Iterator[Any]:
    while True:
        try:
            ready, failure = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise FrcnnError("a worker was killed, perhaps for want of memory; try fewer --workers") from None
        yield from ready
        if failure:
            raise failure


@contextmanager
def _in_a_copy(results: Iterable[R]) -> Iterator[Iterator[R]]:
    """Has another process go through `results`. It waits while the pipe is full, so memory stays flat."""
    reading, writing = os.pipe()
    with open(reading, "rb") as from_copy, open(writing, "wb") as to_parent:
        if not (copy := os.fork()):
            try:
                # It shares the lock on the output, so it must end with a run that is killed.
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                from_copy.close()
                _send(results, to_parent)
            finally:
                os._exit(0)
        try:
            to_parent.close()
            yield _received(from_copy)
        finally:
            # A program that ignores SIGCHLD has no child left to wait for.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(copy, signal.SIGKILL)
                os.waitpid(copy, 0)


@contextmanager
def forked_map(function: Callable[[T], R], items: Sequence[T], workers: int | None = None) -> Iterator[Iterator[R]]:
    """`ordered_map` for a function that changes nothing in memory, and whose results can be pickled.

    The copies inherit the function and the items. They start at once, and end with the block. Where a copy is not safe
    or would not pay, threads do the work.
    """
    copies = min(usable_cpus() if workers is None else workers, len(items) // _ITEMS_A_WORKER)
    with ExitStack() as stack:
        if copies < 2 or not _can_fork():
            yield stack.enter_context(closing(ordered_map(function, items, workers, in_bursts=True)))
        else:
            shares = [stack.enter_context(_in_a_copy(map(function, items[first::copies]))) for first in range(copies)]
            yield map(next, islice(cycle(shares), len(items)))
