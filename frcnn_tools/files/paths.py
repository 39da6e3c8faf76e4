"""Lists folders, and relates paths to one another."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .written import written_names

StrPath = str | os.PathLike[str]


def _scan(folder: str, suffixes: tuple[str, ...], above: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    """Each path, and whether a subfolder's record says that we wrote it."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as scan:
        found = sorted((item.name, item.is_dir()) for item in scan)
    ours = written_names(Path(folder), (name for name, _ in found)) if above else ()
    for name, is_folder in found:
        if name.startswith("."):
            continue
        if is_folder:
            for below, written in _scan(os.path.join(folder, name), suffixes, (*above, real)):
                path = f"{name}/{below}"
                yield path, written or path in ours
        elif name.lower().endswith(suffixes):
            yield name, name in ours


def walk(
    folder: StrPath, suffixes: tuple[str, ...], on_written: Callable[[str], None] = lambda path: None
) -> Iterator[str]:
    """Paths below `folder`, relative and with `/`, in a stable order.

    Leaves out hidden files, circular links, and our own outputs in subfolders, which go to `on_written`.
    """
    for path, written in _scan(os.fspath(folder), suffixes, ()):
        if written:
            on_written(path)
        else:
            yield path


def without_suffix(path: str) -> str:
    return os.path.splitext(path)[0]


def relative_path(path: str, folder: str) -> str:
    """An absolute `path` as a file in the real `folder` should store it: relative where it can be, with `/`."""
    if os.path.splitdrive(path)[0] == os.path.splitdrive(folder)[0]:
        path = os.path.relpath(path, folder)
    return path.replace(os.sep, "/")


def real_parent(path: StrPath) -> str:
    """The folder that `..` in this file's relative paths really starts from."""
    return os.path.dirname(os.path.realpath(path))
