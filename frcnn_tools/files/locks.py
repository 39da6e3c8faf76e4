"""One writer at a time for each output."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import FrcnnError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_POLL_SECONDS = 0.02
_BEAT_SECONDS = 0.25
_DEAD_AFTER_SECONDS = 5


class _NoLocks(Exception):
    """The file system has none."""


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


def _try_to_lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        raise _NoLocks from None
    return True


def _is_at(file: BinaryIO, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _open_when_free(lock_file: Path, output: Path, wait_seconds: float) -> BinaryIO:
    deadline = time.monotonic() + wait_seconds
    while True:
        with ExitStack() as stack:
            file = stack.enter_context(open(lock_file, "ab"))
            is_locked = _try_to_lock(file)
            # The last holder may have removed the file since we opened it, and a lock on that one keeps nobody out.
            if is_locked and _is_at(file, lock_file):
                stack.pop_all()
                return file
        if not is_locked and time.monotonic() >= deadline:
            raise _busy(output)
        time.sleep(_POLL_SECONDS)


def _release(file: BinaryIO, lock_file: Path) -> None:
    with file, suppress(OSError):
        if _is_at(file, lock_file):
            if sys.platform == "win32":
                file.close()  # Windows removes only a file that nobody has open
            lock_file.unlink()


@contextmanager
def locked(lock_file: Path, output: Path, wait_seconds: float = 0) -> Iterator[None]:
    """The lock ends with its process, so a killed run never blocks the next."""
    with ExitStack() as stack:
        try:
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            stack.callback(_release, _open_when_free(lock_file, output, wait_seconds), lock_file)
        except _NoLocks:
            stack.enter_context(_held_by_heartbeat(lock_file, output, wait_seconds))
        except OSError as error:
            raise FrcnnError(f"cannot write {output}: {error.strerror}") from None
        yield
