"""Turns the SOURCE arguments of `frcnn propose` into a list of images with ids."""

import os
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ..datasets.entry import DatasetOptions
from ..datasets.locate import ImageFinder, ids_below_common_folder, ids_of, image_stem, read_names
from ..datasets.open import PICKLE_SUFFIXES, has_dataset_layout, open_dataset, require_images
from ..errors import FrcnnError
from ..files.images import IMAGE_SUFFIXES
from ..files.paths import StrPath, walk
from ..runs.packed import PackedList, repeated

_LIST_SUFFIXES = (".txt", ".lst", ".list")
_DATASET_SUFFIXES = (*PICKLE_SUFFIXES, ".json", ".yaml", ".yml", ".names")


class Source(NamedTuple):
    id: str | int
    image: str  # absolute
    ignore_exif: bool


def _of_dataset(path: Path, options: DatasetOptions) -> Iterator[Source]:
    dataset = open_dataset(path, options)
    require_images(dataset)
    return (
        Source("" if entry.id is None else entry.id, str(entry.image), entry.ignore_exif) for entry in dataset.plain
    )


def _listed_images(path: Path, options: DatasetOptions) -> Iterator[str]:
    finder, folders = ImageFinder(), [os.path.dirname(os.path.abspath(path)), os.getcwd()]
    for name in read_names(path):
        yield finder.repair(options.images, name) if options.images else finder.find(folders, name)


def _of_list(path: Path, options: DatasetOptions) -> Iterator[Source]:
    images = PackedList(_listed_images(path, options))
    return map(Source, ids_below_common_folder(images), images, repeat(options.ignore_exif))


def _of_folder(path: Path, options: DatasetOptions) -> Iterator[Source]:
    if options.split or options.images or options.image_list or has_dataset_layout(path):
        return _of_dataset(path, options)
    names, folder = PackedList(walk(path, IMAGE_SUFFIXES)), os.path.abspath(path) + os.sep
    if not names and any(walk(path, (".xml", ".names"))):
        return _of_dataset(path, options)
    return map(Source, ids_of(names), (folder + name for name in names), repeat(options.ignore_exif))


def _of_argument(path: Path, options: DatasetOptions) -> Iterator[Source]:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _of_folder(path, options)
    if suffix in _LIST_SUFFIXES:
        return _of_list(path, options)
    if suffix in _DATASET_SUFFIXES:
        return _of_dataset(path, options)
    if suffix not in IMAGE_SUFFIXES and not path.exists():
        raise FrcnnError(f"{path}: no such file or folder")
    return iter([Source(image_stem(path.name), os.path.abspath(path), options.ignore_exif)])


def _of_arguments(arguments: Sequence[StrPath], options: DatasetOptions) -> Iterator[Source]:
    for argument in arguments:
        found = _of_argument(Path(argument), options)
        if (first := next(found, None)) is None:
            raise FrcnnError(f"{argument}: no images found ({', '.join(IMAGE_SUFFIXES)})")
        yield first
        yield from found


def _id_text(source: Source) -> str:
    return str(source.id)


def _each_image_once(sources: PackedList[Source]) -> PackedList[Source]:
    shared, first = repeated(sources, attrgetter("image")), dict[str, int]()
    if not shared:
        return sources
    return PackedList(
        source
        for index, source in enumerate(sources)
        if source.image not in shared or first.setdefault(source.image, index) == index
    )


def _with_distinct_ids(sources: PackedList[Source]) -> PackedList[Source]:
    """A shared id gives way to the path below the sharers' common folder or, if that is taken, to the whole path."""
    if not (shared := repeated(sources, _id_text)):
        return sources
    longer = ids_below_common_folder(PackedList(source.image for source in sources if _id_text(source) in shared))
    renamed = PackedList(
        source._replace(id=next(longer)) if _id_text(source) in shared else source for source in sources
    )
    if not (taken := repeated(renamed, _id_text)):
        return renamed
    return PackedList(
        new._replace(id=new.image) if _id_text(old) in shared and _id_text(new) in taken else new
        for old, new in zip(sources, renamed, strict=True)
    )


def find_sources(arguments: Sequence[StrPath], options: DatasetOptions) -> Sequence[Source]:
    """Each image once, in a stable order, with ids that differ."""
    sources = PackedList(_of_arguments(arguments, options))
    # A dataset may give one file two ids, and its users will look for both.
    if len(arguments) == 1 and not repeated(sources, _id_text):
        return sources
    return _with_distinct_ids(_each_image_once(sources))
