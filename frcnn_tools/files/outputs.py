"""The one guard on outputs: they appear whole or not at all, and replace nothing unasked and never an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from ..errors import FrcnnError
from .locks import locked as locked
from .paths import StrPath

Inputs = Iterable[StrPath | None]


def hidden_sibling(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}")


def _followed(output: StrPath) -> Path:
    """A link stays a link: what it points to is written. Raises if a file stands where a folder on the way should."""
    path = Path(os.path.realpath(output) if os.path.islink(output) else output)
    if blocking := next((parent for parent in path.parents if os.path.isfile(parent)), None):
        raise FrcnnError(f"cannot write {output}: {blocking} is a file, not a folder")
    return path


def _is_same_file(path: StrPath | None, status: os.stat_result) -> bool:
    try:
        return path is not None and os.path.samestat(os.stat(path), status)
    except (OSError, ValueError):
        return False


def output_file(output: StrPath, inputs: Inputs = (), flag: str = "-o") -> Path:
    """Where to write the file `output`. Refuses a folder, and any of `inputs` under whatever name.

    Give `output` as it was typed, since a Path drops a final slash. `inputs` is read only if the file exists.
    """
    if os.path.basename(output) in ("", ".", "..") or os.path.isdir(output):
        raise FrcnnError(f"{os.fspath(output) or '.'} is a folder; give {flag} a file name")
    path = _followed(output)
    if os.path.lexists(path) or os.path.exists(output):
        if not path.is_file():
            raise FrcnnError(f"{output} is not a regular file; give {flag} a file name")
        status = path.stat()
        if same := next((given for given in inputs if _is_same_file(given, status)), None):
            alias = "" if os.path.abspath(same) == os.path.abspath(output) else f" ({same})"
            raise FrcnnError(f"{output} is an input{alias}, and an input is never replaced; choose another {flag}")
    return path


def output_folder(output: StrPath) -> Path:
    """Where to write the folder `output`."""
    path = _followed(Path(output))
    if os.path.lexists(path) and not path.is_dir():
        raise FrcnnError(f"{output} is a file; give -o a folder")
    return path


def refuse_inputs_among(doomed: Iterable[Path], inputs: Inputs) -> None:
    """Raises if removing or replacing `doomed`, files of an output folder, would cost an input."""
    real_folder = cache(os.path.realpath)

    def place(path: StrPath) -> str:
        folder, name = os.path.split(path)
        return os.path.join(real_folder(folder), name)

    places = set(map(place, doomed))
    for given in filter(None, inputs if places else ()):
        if place(given) in places or (os.path.islink(given) and os.path.realpath(given) in places):
            raise FrcnnError(f"{given} is an input, and an input is never replaced; choose another -o")


def refuse_existing(path: Path, force: bool, flag: str = "-o") -> None:
    if path.exists() and not force:
        raise FrcnnError(f"{path} exists; add --force to replace it, or choose another {flag}")


def check_output(output: StrPath, force: bool, inputs: Inputs = (), flag: str = "-o") -> Path:
    """`output_file`, which must also be new unless `force`. Call it before the work, to fail early."""
    path = output_file(output, inputs, flag)
    refuse_existing(path, force, flag)
    return path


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
def new_file(output: StrPath, force: bool, inputs: Inputs = (), flag: str = "-o") -> Iterator[BinaryIO]:
    """`whole_file` for a command's output, checked and with one writer at a time."""
    path = check_output(output, force, inputs, flag)
    with locked(hidden_sibling(path, "lock"), path):
        refuse_existing(path, force, flag)
        with whole_file(path) as file:
            yield file


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
