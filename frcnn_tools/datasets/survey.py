"""Looks at what a dataset's folder holds, before anything is read."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..errors import FrcnnError
from ..files.paths import walk
from ..files.pictures import PassedOver, find_images
from ..files.text import read_start
from .entry import Dataset, DatasetOptions
from .locate import image_stem, subfolders


class Top(NamedTuple):
    """A folder, and its subfolders by their names in lower case."""

    path: Path
    folders: dict[str, Path]

    @classmethod
    def of(cls, path: Path) -> "Top":
        return cls(path, {os.path.basename(folder).lower(): Path(folder) for folder in subfolders(str(path))})


class Reading(NamedTuple):
    """What a reader returns."""

    dataset: Dataset
    covered: set[str]  # label files and images that belong to some split, chosen or not
    whole: bool  # as in `Choice`
    covered_at_a_cost: Iterable[str] = ()  # more of them, looked at only if some image is left over


@dataclass(frozen=True)
class Format:
    """A kind of annotation file."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[str], object]  # by the start of a file's text
    read: Callable[["Survey", list[str], DatasetOptions], Reading]
    per_image: bool = False
    # Whether a folder is laid out as the format's own tools do it. A folder of a million images must be quick to deny.
    is_laid_out: Callable[[Top], object] = lambda top: False

    def holds(self, file: str) -> bool:
        with suppress(FrcnnError):
            return file.lower().endswith(self.suffixes) and bool(self.recognises(read_start(file)))
        return False


@dataclass
class Survey:
    """Paths are absolute, but for `path`. When that is a file, `root` is its folder."""

    path: Path
    root: str
    image_root: str  # --images, or `root`
    images: dict[str, list[str]] = field(default_factory=dict)  # file names by folder
    annotations: dict[Format, list[str]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)  # text files in no format: lists, class names, notes
    passed_over: PassedOver = field(default_factory=PassedOver)

    @classmethod
    def of(cls, path: Path, options: DatasetOptions) -> "Survey":
        """Empty until `search_folder` fills it."""
        root = os.path.abspath(path if path.is_dir() else path.parent)
        return cls(path, root, os.path.abspath(options.images or root))


def format_of(file: str, formats: Sequence[Format]) -> Format | None:
    with suppress(FrcnnError):
        start = read_start(file)
        return next((kind for kind in formats if file.lower().endswith(kind.suffixes) and kind.recognises(start)), None)
    return None


def _by_folder(root: str, paths: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        folders[folder].append(name)
    return {os.path.normpath(os.path.join(root, folder)): names for folder, names in folders.items()}


def _sort_files(survey: Survey, files: list[str], formats: Sequence[Format]) -> None:
    """`files` share a folder and a suffix. One label file speaks for the rest, which its reader will judge."""
    unknown = []
    for position, file in enumerate(files):
        kind = format_of(file, formats)
        if kind is None:
            unknown.append(file)
        elif kind.per_image:
            survey.annotations.setdefault(kind, []).extend([*unknown, *files[position:]])
            return
        else:
            survey.annotations.setdefault(kind, []).append(file)
    survey.others += unknown


def _adopt_namesakes(survey: Survey, formats: Sequence[Format]) -> None:
    """Empty and damaged label files show no format, but they are named after images."""
    stems = {image_stem(name) for names in survey.images.values() for name in names} if survey.others else ()
    # Where nothing shows one, each suffix's last format is the commonest.
    kinds = [kind for kind in survey.annotations or reversed(formats) if kind.per_image]
    others, survey.others = survey.others, []
    for file in others:
        stem, suffix = os.path.splitext(os.path.basename(file))
        kind = next((kind for kind in kinds if stem in stems and suffix.lower() in kind.suffixes), None)
        (survey.annotations.setdefault(kind, []) if kind else survey.others).append(file)


def search_folder(survey: Survey, formats: Sequence[Format]) -> None:
    """Fills in the survey's images and text files."""
    survey.images = _by_folder(survey.image_root, find_images(survey.image_root, survey.passed_over))
    suffixes = tuple({suffix for kind in formats for suffix in kind.suffixes})
    for folder, names in _by_folder(survey.root, walk(survey.root, suffixes)).items():
        by_suffix = defaultdict(list)
        for name in names:
            by_suffix[name.rpartition(".")[2].lower()].append(f"{folder}{os.sep}{name}")
        for files in by_suffix.values():
            _sort_files(survey, files, formats)
    _adopt_namesakes(survey, formats)
