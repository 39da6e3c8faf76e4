"""Lists folders, and relates paths to one another."""

import os
from collections.abc import Iterator
from pathlib import Path

from .ledger import ASSETS, written_by_visualize

StrPath = str | os.PathLike[str]


def walk(folder: StrPath, suffixes: tuple[str, ...], _above: tuple[str, ...] = ()) -> Iterator[str]:
    """Paths below `folder`, relative and with `/`, in a stable order.

    Leaves out hidden files, circular links, and what `frcnn visualize` wrote in a subfolder.
    """
    real = os.path.realpath(folder)
    if real in _above:
        return
    with os.scandir(folder) as scan:
        found = sorted((item.name, item.is_dir()) for item in scan if not item.name.startswith("."))
    ours = written_by_visualize(Path(folder)) if _above and (ASSETS, True) in found else ()
    for name, is_folder in found:
        if is_folder:
            inside = (f"{name}/{below}" for below in walk(os.path.join(folder, name), suffixes, (*_above, real)))
            yield from (path for path in inside if path not in ours)
        elif name.lower().endswith(suffixes) and name not in ours:
            yield name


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
