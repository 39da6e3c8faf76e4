"""Lets `ordered_map` run on an existing Dask cluster."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..errors import FrcnnError

CONNECT_SECONDS = 10
# How long a cluster may be without any worker before the run gives up.
WORKERLESS_SECONDS = 30


def _call(holder: list[Callable[[Any], Any]], item: Any) -> Any:
    return holder[0](item)


def _hold(function: Callable[[Any], Any]) -> list[Callable[[Any], Any]]:
    return [function]


class _Task(NamedTuple):
    client: Any
    future: Any

    def result(self) -> Any:
        last_seen = time.monotonic()
        while True:
            try:
                return self.future.result(timeout=1)
            except TimeoutError:
                if self.client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                    raise FrcnnError("the Dask cluster has no workers; start some, then use --resume") from None


@contextmanager
def dask_pool(function: Callable[[Any], Any], address: str) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """A way to submit one item, and how many to keep in flight."""
    try:
        import distributed
    except ImportError:
        raise FrcnnError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FrcnnError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        # A task's result, so that it travels once a worker, and Dask can remake it when a worker dies.
        held = client.submit(_hold, function, pure=False)
        try:
            window = 4 * max(2, sum(client.nthreads().values()))
            yield lambda item: _Task(client, client.submit(_call, held, item, pure=False)), window
        except (distributed.KilledWorker, CancelledError) as error:
            raise FrcnnError(f"the Dask cluster at {address} lost the work: {error}; use --resume") from None
        except (ImportError, RuntimeError) as error:
            raise FrcnnError(
                f"the Dask cluster at {address} cannot run the work ({error}); is frcnn installed there?"
            ) from None
