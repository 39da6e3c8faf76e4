"""Runs a function over items, in order, on threads or on a Dask cluster.

Threads suit decoding, resizing, inference and writing, which all release the GIL.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

import cv2

from ..errors import SettingError

T = TypeVar("T")
R = TypeVar("R")
_Pool = tuple[Callable[[Any], Any], int]
_LONGEST_BURST_SECONDS = 0.1
_PATIENCE_SECONDS = 0.5


class Shard(NamedTuple):
    """Part `number` (from 0) of `total`. Parts are consecutive, so their outputs join in order."""

    number: int = 0
    total: int = 1

    def validated(self) -> "Shard":
        if not (isinstance(self.number, int) and isinstance(self.total, int) and 0 <= self.number < self.total):
            raise SettingError(f"a shard is (I, N) with I from 0 to N - 1, not {tuple(self)}")
        return self

    def of(self, count: int) -> range:
        return range(count * self.number // self.total, count * (self.number + 1) // self.total)


def usable_cpus() -> int:
    """Follows the process's affinity mask and its container's quota."""
    return cv2.getNumberOfCPUs()


@contextmanager
def _threads(function: Callable[[T], R], workers: int) -> Iterator[_Pool]:
    pool, patience = ThreadPoolExecutor(workers), None
    submitted = WeakSet[Future[R]]()

    def submit(item: T) -> Future[R]:
        submitted.add(future := pool.submit(function, item))
        return future

    try:
        yield submit, 2 * workers
    except (KeyboardInterrupt, GeneratorExit):
        # Native code cannot be interrupted, and one call of it can take a minute. Such a call is left behind.
        patience = _PATIENCE_SECONDS
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        wait([future for future in list(submitted) if future.running()], patience)


def ordered_map(
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int | None = None,
    scheduler: str | None = None,
    in_bursts: bool = False,
) -> Generator[R, None, None]:
    """`map`, with a few items a worker in flight: a slow consumer holds the workers back, and memory stays flat.

    `in_bursts` suits small results. It waits for several at once, since each wake-up takes the GIL from a worker.
    """
    if workers is not None and workers < 1:
        raise SettingError(f"workers must be at least 1, not {workers}")
    if scheduler:
        from .cluster import dask_pool

        pool = dask_pool(function, scheduler)
    else:
        pool = _threads(function, workers or usable_cpus())
    with pool as (submit, window):
        waiting, burst = iter(items), 2 * window if in_bursts and not scheduler else 0
        running = deque(map(submit, islice(waiting, window + burst)))
        while running:
            if burst and not running[0].done():
                with suppress(TimeoutError):
                    running[min(burst, len(running)) - 1].exception(_LONGEST_BURST_SECONDS)
            result = running.popleft().result()
            running.extend(map(submit, islice(waiting, 1)))
            yield result
