"""Finds a dataset's images and splits."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import FrcnnError, SettingError, listed
from ..files.images import IMAGE_SUFFIXES
from ..files.paths import StrPath, without_suffix
from ..files.text import read_lines
from ..runs.packed import PackedList, repeated

T = TypeVar("T")


def image_stem(name: str) -> str:
    """Drops only an image's extension: an id such as `frame.001` stays whole."""
    return without_suffix(name) if name.lower().endswith(IMAGE_SUFFIXES) else name


def base_name(path: str) -> str:
    """The last part of a POSIX or Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]


def ids_of(paths: Sequence[str]) -> Iterator[str]:
    """Each path without its extension, which stays only where two would collide. A repeated path gets the same id."""
    shared, owners = repeated(paths, image_stem), dict[str, str]()
    colliding = {
        stem
        for path in (paths if shared else ())
        if (stem := image_stem(path)) in shared and owners.setdefault(stem, path) != path
    }
    return (path if (stem := image_stem(path)) in colliding else stem for path in paths)


def ids_below_common_folder(paths: Sequence[str]) -> Iterator[str]:
    """`ids_of` for paths that have no given root."""
    folder = paths[0].replace("\\", "/") if paths else ""
    folder = folder[: folder.rfind("/") + 1]
    for path in paths:
        while not path.replace("\\", "/").startswith(folder):
            folder = folder[: folder.rfind("/", 0, -1) + 1]
    return ids_of(PackedList(path[len(folder) :].replace("\\", "/") for path in paths))


class ImageFinder:
    """Looks images up by name, whatever their extension, reading each folder once at most."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[set[str], list[str]]] = {}

    def _with_stem(self, folder: str, stem: str) -> list[str]:
        if folder not in self._listings:
            listing = os.listdir(folder) if os.path.isdir(folder) else ()
            names = {name for name in listing if name.lower().endswith(IMAGE_SUFFIXES)}
            self._listings[folder] = names, sorted({name[name.rfind(".") :] for name in names})
        names, suffixes = self._listings[folder]
        return [os.path.join(folder, stem + suffix) for suffix in suffixes if stem + suffix in names]

    def matches(self, folder: StrPath, name: str) -> list[str]:
        """The file `name` below `folder` or, failing that, those that differ from it only in extension."""
        path = os.path.abspath(os.path.join(folder, name.replace("\\", "/")))
        if path.lower().endswith(IMAGE_SUFFIXES) and os.path.isfile(path):
            return [path]
        parent, base = os.path.split(path)
        found = self._with_stem(parent, base) or self._with_stem(parent, image_stem(base))
        return found or ([path] if os.path.isfile(path) else [])

    def find(self, folders: Sequence[StrPath], name: str) -> str:
        """The first match in `folders`. With none, the path where it should be, for the checks to name."""
        for folder in folders:
            found = self.matches(folder, name)
            if len(found) > 1:
                raise FrcnnError(f"{name} could be {' or '.join(found)}; rename or remove one")
            if found:
                return found[0]
        expected = name if os.path.splitext(name)[1] else f"{name}.jpg"
        return os.path.abspath(os.path.join(folders[0], expected))

    def repair(self, folder: StrPath, path: str) -> str:
        """Finds a path from another machine below `folder`, keeping as much of its end as exists there."""
        parts = [part for part in re.split(r"[\\/]", path) if part not in ("", "..")] or [path]
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return self.find([folder], next((tail for tail in tails if self.matches(folder, tail)), parts[-1]))


def first_folder(candidates: Iterable[Path]) -> Path | None:
    return next((folder for folder in candidates if folder.is_dir()), None)


def subfolder(folder: Path, *names: str) -> Path | None:
    """The first of `names` that `folder` has: as written, in lower case, or capitalised."""
    return first_folder(folder / form for name in names for form in (name, name.lower(), name.capitalize()))


def choose_split(splits: Mapping[str, T], name: str | None, dataset: StrPath) -> T:
    if name is None and len(splits) == 1:
        return next(iter(splits.values()))
    if name is None:
        raise SettingError(f"{dataset} has several splits; choose one with --split: {listed(sorted(splits), 40)}")
    if name not in splits:
        offer = f"--split takes {listed(sorted(splits), 40)}" if splits else "it has none, so leave --split out"
        raise SettingError(f"{dataset} has no split {name!r}; {offer}")
    return splits[name]


def read_names(path: StrPath) -> Iterator[str]:
    """A list of image ids or paths, one a line, perhaps quoted."""
    return (line[1:-1] if line[0] == line[-1] == '"' else line for _, line in read_lines(path))
