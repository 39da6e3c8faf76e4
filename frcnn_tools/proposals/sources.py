"""Turns the SOURCE arguments of `frcnn propose` into a list of images with ids."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets.entry import DatasetOptions
from ..datasets.locate import ImageFinder, ids_below_common_folder, ids_of, read_names
from ..datasets.open import PICKLE_SUFFIXES, has_dataset_layout, open_dataset, require_images
from ..errors import FrcnnError
from ..files import StrPath, walk
from ..images import IMAGE_SUFFIXES

_LIST_SUFFIXES = (".txt", ".lst", ".list")
_DATASET_SUFFIXES = (*PICKLE_SUFFIXES, ".json", ".yaml", ".yml", ".names")


class Source(NamedTuple):
    id: str | int
    image: str  # absolute
    ignore_exif: bool


def _of_dataset(path: Path, options: DatasetOptions) -> list[Source]:
    dataset = open_dataset(path, options)
    require_images(dataset)
    return [
        Source("" if entry.id is None else entry.id, str(entry.image), entry.ignore_exif) for entry in dataset.plain
    ]


def _of_list(path: Path, options: DatasetOptions) -> list[Source]:
    names, finder, folders = read_names(path), ImageFinder(), [os.path.dirname(os.path.abspath(path)), os.getcwd()]
    images = [finder.repair(options.images, name) if options.images else finder.find(folders, name) for name in names]
    return [Source(*pair, options.ignore_exif) for pair in zip(ids_below_common_folder(images), images, strict=True)]


def _of_folder(path: Path, options: DatasetOptions) -> list[Source]:
    if options.split or options.images or options.image_list or has_dataset_layout(path):
        return _of_dataset(path, options)
    names, folder = list(walk(path, IMAGE_SUFFIXES)), os.path.abspath(path)
    if not names and any(walk(path, (".xml", ".names"))):
        return _of_dataset(path, options)
    return [
        Source(id, f"{folder}{os.sep}{name}", options.ignore_exif)
        for id, name in zip(ids_of(names), names, strict=True)
    ]


def _of_argument(path: Path, options: DatasetOptions) -> list[Source]:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _of_folder(path, options)
    if suffix in _LIST_SUFFIXES:
        return _of_list(path, options)
    if suffix in _DATASET_SUFFIXES:
        return _of_dataset(path, options)
    if suffix not in IMAGE_SUFFIXES and not path.exists():
        raise FrcnnError(f"{path}: no such file or folder")
    return [Source(ids_of([path.name])[0], os.path.abspath(path), options.ignore_exif)]


def find_sources(arguments: Sequence[StrPath], options: DatasetOptions) -> list[Source]:
    """Each image once, in a stable order, with ids that differ."""
    unique: dict[str, Source] = {}
    for argument in arguments:
        found = _of_argument(Path(argument), options)
        if not found:
            raise FrcnnError(f"{argument}: no images found ({', '.join(IMAGE_SUFFIXES)})")
        if len(arguments) == 1 and len({source.id for source in found}) == len(found):
            return found
        for source in found:
            unique.setdefault(source.image, source)
    sources = list(unique.values())
    uses = Counter(str(source.id) for source in sources)
    clashing = [index for index, source in enumerate(sources) if uses[str(source.id)] > 1]
    for index, id in zip(clashing, ids_below_common_folder([sources[index].image for index in clashing]), strict=True):
        sources[index] = sources[index]._replace(id=sources[index].image if uses[id] == 1 else id)
    return sources
