"""Runs a function over items, in order, in copies of this process. It suits work that mostly holds the GIL.

The standard library's pools cannot end a busy worker, and they add a twentieth to the time of a short command.
"""

import ctypes
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, TypeVar, cast

from ..errors import FrcnnError
from .parallel import ordered_map, usable_cpus

T = TypeVar("T")
R = TypeVar("R")
# Below this, a copy costs more than it saves.
ITEMS_A_WORKER = 16
_SECONDS_BETWEEN_SENDS = 0.02
_PR_SET_PDEATHSIG = 1


class _Failure(NamedTuple):
    error: Exception


def _can_fork() -> bool:
    """A copy has none of the other threads, and would wait for ever for a lock that one of them held."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def _unclaimed(items: Iterable[T], reading: int, writing: int) -> Iterator[tuple[int, T]]:
    """The items that no other copy has taken. One pipe, with these two ends, holds the index of the first free one."""
    claimed = -1
    for index, item in enumerate(items):
        if claimed < index:
            claimed = int.from_bytes(os.read(reading, 8))
            os.write(writing, (claimed + 1).to_bytes(8))
        if claimed == index:
            yield index, item


def _work(function: Callable[[T], R], items: Iterable[tuple[int, T]], parent: Connection) -> None:
    """Sends the results by index, a few at a time, with the last index that this copy has reached."""
    ready, sent = dict[int, R | _Failure](), 0.0
    for index, item in items:
        try:
            ready[index] = function(item)
        except Exception as error:
            error.add_note(traceback.format_exc())
            ready[index] = _Failure(error)
            break
        if time.monotonic() - sent > _SECONDS_BETWEEN_SENDS:
            parent.send((ready, index))
            ready, sent = {}, time.monotonic()
    parent.send((ready, sys.maxsize))


def _in_order(copies: list[Connection], total: int) -> Iterator[Any]:
    """A copy that is past the next result is not listened to. It waits once its pipe is full, so memory stays flat."""
    reached, ready = dict.fromkeys(copies, -1), dict[int, Any]()
    for index in range(total):
        while index not in ready:
            for copy in cast(list[Connection], wait([copy for copy in copies if reached[copy] < index])):
                try:
                    results, reached[copy] = copy.recv()
                except (EOFError, OSError):
                    raise FrcnnError("a worker was killed, perhaps for want of memory; try fewer --workers") from None
                ready |= results
        if isinstance(result := ready.pop(index), _Failure):
            raise result.error
        yield result


@contextmanager
def _in_a_copy(function: Callable[[T], R], items: Iterable[tuple[int, T]]) -> Iterator[Connection]:
    from_copy, to_parent = Pipe()
    with from_copy, to_parent:
        if not (copy := os.fork()):
            try:
                # It shares the lock on the output, so it must end with a run that is killed.
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                from_copy.close()
                _work(function, items, to_parent)
            finally:
                os._exit(0)
        try:
            to_parent.close()
            yield from_copy
        finally:
            # A program that ignores SIGCHLD has no child left to wait for.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(copy, signal.SIGKILL)
                os.waitpid(copy, 0)


@contextmanager
def forked_map(function: Callable[[T], R], items: Sequence[T], workers: int | None = None) -> Iterator[Iterator[R]]:
    """`ordered_map` for a function that changes nothing in memory, and whose results can be pickled.

    The copies inherit the function and the items, and each takes the next item when it is free. They start at once, and
    end with the block. Where a copy is not safe or would not pay, threads do the work.
    """
    count = min(usable_cpus() if workers is None else workers, len(items) // ITEMS_A_WORKER)
    with ExitStack() as stack:
        if count < 2 or not _can_fork():
            yield stack.enter_context(closing(ordered_map(function, items, workers, in_bursts=True)))
            return
        claims = os.pipe()
        for end in claims:
            stack.callback(os.close, end)
        os.write(claims[1], bytes(8))
        copies = [stack.enter_context(_in_a_copy(function, _unclaimed(items, *claims))) for _ in range(count)]
        yield _in_order(copies, len(items))
