"""Outputs appear whole or not at all, replace nothing unasked, and have one writer at a time."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import portalocker

from ..errors import FrcnnError


def hidden_sibling(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}")


@contextmanager
def locked(lock_file: Path, output: Path, wait_seconds: float = 0) -> Iterator[None]:
    """The system drops the lock when its process dies, so a killed run never blocks the next."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = portalocker.TemporaryFileLock(lock_file, wait_seconds, 0.02, fail_when_locked=not wait_seconds)
    try:
        lock.acquire()
    except portalocker.LockException:
        raise FrcnnError(f"{output}: another run is writing it; wait for that run, or choose another -o") from None
    try:
        yield
    finally:
        lock.release()


def refuse_existing(path: Path, force: bool) -> None:
    if path.exists() and not path.is_file():
        raise FrcnnError(f"{path} is not a regular file; give -o a file name")
    if path.exists() and not force:
        raise FrcnnError(f"{path} exists; add --force to replace it, or choose another -o")


@contextmanager
def whole_file(path: Path, partial: Path | None = None, sync: bool = True) -> Iterator[BinaryIO]:
    """Writes under a hidden name, and renames to `path` on success."""
    partial = partial or hidden_sibling(path, "tmp")
    try:
        with open(partial, "wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    """`whole_file` for a command's output."""
    refuse_existing(path, force)
    with locked(hidden_sibling(path, "lock"), path):
        refuse_existing(path, force)
        with whole_file(path) as file:
            yield file


def stamp_files(paths: Iterable[str]) -> str:
    """A digest that changes when one of the files is renamed, rewritten, added or removed."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)
            state = f"{status.st_size} {status.st_mtime_ns}"
        except OSError:
            state = "missing"
        digest.update(os.fsencode(f"{path} {state}\n"))
    return digest.hexdigest()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
