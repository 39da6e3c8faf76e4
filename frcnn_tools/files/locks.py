"""One writer at a time for each output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker

from ..errors import FrcnnError


@contextmanager
def locked(lock_file: Path, output: Path, wait_seconds: float = 0) -> Iterator[None]:
    """The system drops the lock when its process dies, so a killed run never blocks the next."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = portalocker.TemporaryFileLock(lock_file, wait_seconds, 0.02, fail_when_locked=not wait_seconds)
    try:
        lock.acquire()
    except portalocker.AlreadyLocked:
        raise FrcnnError(f"{output}: another run is writing it; wait for that run, or choose another -o") from None
    except portalocker.LockException:
        lock_file.unlink(missing_ok=True)
    try:
        yield
    finally:
        lock.release()
