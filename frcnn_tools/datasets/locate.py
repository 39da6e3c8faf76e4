"""Finds a dataset's images and splits."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import FrcnnError, SettingError, listed
from ..files import StrPath, read_lines, without_suffix
from ..images import IMAGE_SUFFIXES

T = TypeVar("T")


def image_stem(name: str) -> str:
    """Drops only an image's extension: an id such as `frame.001` stays whole."""
    return without_suffix(name) if name.lower().endswith(IMAGE_SUFFIXES) else name


def base_name(path: str) -> str:
    """The last part of a POSIX or Windows path."""
    return path.replace("\\", "/").rpartition("/")[2]


def ids_of(paths: Sequence[str]) -> list[str]:
    """Each path without its extension, which stays only where two would collide."""
    stems = [image_stem(path) for path in paths]
    uses = Counter(stems)
    return [stem if uses[stem] == 1 else path for stem, path in zip(stems, paths, strict=True)]


def ids_below_common_folder(paths: Sequence[str]) -> list[str]:
    """`ids_of` for paths that have no given root. A repeated path gets the same id."""
    slashed = {path: path.replace("\\", "/") for path in paths}
    first, last = min(slashed.values(), default=""), max(slashed.values(), default="")
    start = max(
        (end + 1 for end, char in enumerate(first) if char == "/" and last.startswith(first[: end + 1])), default=0
    )
    ids = dict(zip(slashed, ids_of([path[start:] for path in slashed.values()]), strict=True))
    return [ids[path] for path in paths]


class ImageFinder:
    """Looks images up by name, whatever their extension, reading each folder once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
                if name.lower().endswith(IMAGE_SUFFIXES):
                    listing.setdefault(without_suffix(name), []).append(name)
        return self._listings[folder]

    def matches(self, folder: StrPath, name: str) -> list[str]:
        """The file `name` below `folder` or, failing that, those that differ from it only in extension."""
        parent, base = os.path.split(os.path.abspath(os.path.join(folder, name.replace("\\", "/"))))
        listing = self._listing(parent)
        found = listing.get(base) or listing.get(image_stem(base), [])
        if not found and os.path.isfile(os.path.join(parent, base)):
            found = [base]
        return [os.path.join(parent, match) for match in ([base] if base in found else found)]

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


def read_names(path: StrPath) -> list[str]:
    """A list of image ids or paths, one a line, perhaps quoted."""
    return [line[1:-1] if line[0] == line[-1] == '"' else line for _, line in read_lines(path)]
