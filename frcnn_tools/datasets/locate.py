"""Finds a dataset's images."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ..errors import FrcnnError
from ..files.paths import StrPath, without_suffix
from ..files.pictures import IMAGE_SUFFIXES
from ..files.text import read_lines
from ..runs.packed import PackedList, repeated
from .folder_names import is_role, is_structural, telling_words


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


def uploaded_name(path: str) -> str:
    """The name of a file before Label Studio put eight hexadecimal digits in front, on upload and on export."""
    return re.sub(r"^(?:[0-9a-f]{8}(?:-|__))+", "", unquote(base_name(path)).removeprefix("?d="))


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS takes for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def path_parts(path: str) -> list[str]:
    """The names in a POSIX or Windows path."""
    return [part for part in re.split(r"[\\/]", path) if part not in ("", ".")]


def files_in(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """Names, sorted, without hidden ones. A missing folder has none."""
    names = os.listdir(folder) if os.path.isdir(folder) else ()
    return sorted(name for name in names if name.lower().endswith(suffixes) and not name.startswith("."))


def _in_any_case(folder: str, name: str) -> str | None:
    wanted = name.casefold()
    with suppress(OSError), os.scandir(folder) as scan:
        return min((item.name for item in scan if item.name.casefold() == wanted), default=None)
    return None


def existing(folder: StrPath, parts: Sequence[str]) -> str | None:
    """The path `parts` below `folder`, in whatever case it has there."""
    path = os.path.abspath(folder)
    for part in parts:
        if not (name := part if os.path.exists(os.path.join(path, part)) else _in_any_case(path, part)):
            return None
        path = os.path.normpath(os.path.join(path, name))
    return path


def subfolder(folder: StrPath, name: str) -> Path | None:
    """In any case."""
    path = existing(folder, [name])
    return Path(path) if path and os.path.isdir(path) else None


class ImageFinder:
    """Looks files up by name, whatever their extension and case, reading each folder once at most."""

    def __init__(self, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> None:
        self._suffixes = suffixes
        self._listings: dict[str, dict[str, str]] = {}

    def with_stem(self, folder: str, stem: str) -> list[str]:
        """The files in the absolute `folder` that are called `stem`, but for their extension."""
        if folder not in self._listings:
            # Namesakes are joined with a slash, which no name holds: a list for each would double the memory.
            self._listings[folder] = listing = dict[str, str]()
            for name in files_in(folder, self._suffixes):
                key = name_key(name[: name.rfind(".")])
                listing[key] = f"{listing[key]}/{name}" if key in listing else name
        if not (found := self._listings[folder].get(name_key(stem))):
            return []
        names = found.split("/")
        if len(names) > 1:
            names = [name for name in names if name.startswith(stem)] or names
        return [f"{folder}{os.sep}{name}" for name in names]

    def matches(self, folder: StrPath, name: str) -> list[str]:
        """The file `name` below `folder` or, failing that, those that differ from it only in extension or case."""
        path = os.path.abspath(os.path.join(folder, name.replace("\\", "/")))
        if path.lower().endswith(self._suffixes) and os.path.isfile(path):
            return [path]
        parent, base = os.path.split(path)
        found = self.with_stem(parent, base) or self.with_stem(parent, image_stem(base))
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
        parts = [part for part in path_parts(path) if part != ".."] or [path]
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return self.find([folder], next((tail for tail in tails if self.matches(folder, tail)), parts[-1]))


def subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as scan:
        return sorted(item.path for item in scan if item.is_dir() and not item.name.startswith("."))
    return []


def image_folders_near(folder: str, name: str = "") -> list[str]:
    """Where the images may be for annotations in `folder`, or in its file `name`; the likeliest first.

    These are the folders round it that have a role's name or the annotations' own, and never another split's.
    """
    homes, names = [folder], [name]
    while len(homes) == 1 or (len(homes) < 3 and is_structural(os.path.basename(homes[-1]))):
        names.insert(0, os.path.basename(homes[-1]))
        homes.append(os.path.dirname(homes[-1]))
    own = telling_words(name for name in names[:-1] if is_structural(name)) + telling_words([name])

    def fits(path: str) -> bool:
        words = telling_words([os.path.basename(path)])
        return (is_role(os.path.basename(path)) and not words) or (bool(words) and set(words) <= set(own))

    found = []
    for home in homes:
        inside = list(filter(fits, subfolders(home)))
        inside += [deeper for path in inside for deeper in subfolders(path) if fits(deeper)]
        inside.sort(key=lambda path: not telling_words(path_parts(path[len(home) :])))
        found += [*inside, home]
    return list(dict.fromkeys(found))


def read_names(path: StrPath) -> Iterator[str]:
    """A list of image ids or paths, one a line, perhaps quoted."""
    return (line[1:-1] if line[0] == line[-1] == '"' else line for _, line in read_lines(path))
