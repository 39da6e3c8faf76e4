"""One writer at a time for each output."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import portalocker

from ..errors import FrcnnError

_POLL_SECONDS = 0.02
_BEAT_SECONDS = 0.25
_DEAD_AFTER_SECONDS = 5


def _busy(output: Path) -> FrcnnError:
    return FrcnnError(f"{output}: another run is writing it; wait for that run, or choose another -o")


def _create_when_free(marker: Path, output: Path, wait_seconds: float) -> int:
    """A live holder keeps rewriting its marker. Only change is looked for, since machines' clocks disagree."""
    started = changed = time.monotonic()
    last = None
    while True:
        with suppress(FileExistsError):
            return os.open(marker, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(FileNotFoundError):
            beat, now = marker.read_bytes(), time.monotonic()
            if last not in (None, beat):
                changed = now
                if now - started > wait_seconds:
                    raise _busy(output)
            elif now - changed > _DEAD_AFTER_SECONDS:
                marker.unlink()
            last = beat
        time.sleep(_POLL_SECONDS)


@contextmanager
def _held_by_heartbeat(lock_file: Path, output: Path, wait_seconds: float) -> Iterator[None]:
    """For file systems that have no locks, such as Lustre as it is often mounted, and some NFS."""
    marker = lock_file.with_name(f"{lock_file.name}.alive")
    released = threading.Event()

    def keep_beating() -> None:
        while not released.wait(_BEAT_SECONDS):
            with suppress(OSError):
                file.seek(0)
                file.write(os.urandom(8))
                os.fsync(file.fileno())

    file = os.fdopen(_create_when_free(marker, output, wait_seconds), "wb", buffering=0)
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        file.close()
        lock_file.unlink(missing_ok=True)
        marker.unlink(missing_ok=True)


@contextmanager
def locked(lock_file: Path, output: Path, wait_seconds: float = 0) -> Iterator[None]:
    """The lock ends with its process, so a killed run never blocks the next."""
    lock = portalocker.TemporaryFileLock(lock_file, wait_seconds, _POLL_SECONDS, fail_when_locked=not wait_seconds)
    with ExitStack() as stack:
        try:
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            stack.callback(lock.release)
        except portalocker.AlreadyLocked:
            raise _busy(output) from None
        except portalocker.LockException:
            stack.enter_context(_held_by_heartbeat(lock_file, output, wait_seconds))
        except OSError as error:
            raise FrcnnError(f"cannot write {output}: {error.strerror}") from None
        yield
