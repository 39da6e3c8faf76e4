"""Turns the SOURCE arguments of `frcnn propose` into a list of images with ids."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ..datasets.entry import DatasetOptions
from ..datasets.findings import Finding
from ..datasets.kinds import PathKind, kind_of
from ..datasets.locate import ImageFinder, ids_below_common_folder, ids_of, image_stem, read_names
from ..errors import FrcnnError
from ..files.paths import StrPath
from ..files.pictures import IMAGE_SUFFIXES, PassedOver, find_images
from ..runs.packed import PackedList, repeated
from .formats.table import is_standard_stream


class Source(NamedTuple):
    id: str | int
    image: str  # absolute
    ignore_exif: bool


@dataclass
class Survey:
    """What the search for images met besides."""

    passed_over: PassedOver = field(default_factory=PassedOver)
    findings: list[Finding] = field(default_factory=list)  # of datasets
    files_read: list[Sequence[str]] = field(default_factory=list)  # lists and annotations, for each argument

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings] + self.passed_over.notes()


def _of_dataset(path: StrPath, options: DatasetOptions, survey: Survey) -> Iterator[Source]:
    from ..datasets.open import open_dataset, require_images

    dataset = open_dataset(path, options)
    require_images(dataset)
    survey.findings += dataset.findings
    survey.files_read.append(PackedList(dataset.annotation_files))
    return (
        Source("" if entry.id is None else entry.id, entry.image_path, entry.ignore_exif) for entry in dataset.plain
    )


def _listed_images(path: StrPath, options: DatasetOptions) -> Iterator[str]:
    finder, folders = ImageFinder(), [os.path.dirname(os.path.abspath(path)), os.getcwd()]
    for name in read_names(path):
        yield finder.repair(options.images, name) if options.images else finder.find(folders, name)


def _of_list(path: StrPath, options: DatasetOptions, survey: Survey) -> Iterator[Source]:
    survey.files_read.append([os.fspath(path)])
    images = PackedList(_listed_images(path, options))
    return map(Source, ids_below_common_folder(images), images, repeat(options.ignore_exif))


def _of_folder(path: StrPath, options: DatasetOptions, survey: Survey) -> Iterator[Source]:
    names, folder = PackedList(find_images(path, survey.passed_over)), os.path.join(os.path.abspath(path), "")
    return map(Source, ids_of(names), (folder + name for name in names), repeat(options.ignore_exif))


def _of_image(path: StrPath, options: DatasetOptions, survey: Survey) -> Iterator[Source]:
    yield Source(image_stem(os.path.basename(path)), os.path.abspath(path), options.ignore_exif)


_READERS = {
    PathKind.DATASET: _of_dataset,
    PathKind.IMAGE_LIST: _of_list,
    PathKind.IMAGE_FOLDER: _of_folder,
    PathKind.IMAGE: _of_image,
}


def _of_arguments(arguments: Sequence[StrPath], options: DatasetOptions, survey: Survey) -> Iterator[Source]:
    for argument in arguments:
        is_pipe = is_standard_stream(argument) or Path(argument).is_fifo()
        kind = PathKind.IMAGE_LIST if is_pipe else kind_of(argument, options)
        found = _READERS[kind](argument, options, survey)
        if (first := next(found, None)) is None:
            name = "stdin" if is_standard_stream(argument) else argument
            raise FrcnnError("\n".join([f"{name}: no images found ({', '.join(IMAGE_SUFFIXES)})", *survey.warnings]))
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


def find_sources(
    arguments: Sequence[StrPath], options: DatasetOptions, survey: Survey | None = None
) -> Sequence[Source]:
    """Each image once, in a stable order, with ids that differ."""
    sources = PackedList(_of_arguments(arguments, options, survey or Survey()))
    # A dataset may give one file two ids, and its users will look for both.
    if len(arguments) == 1 and not repeated(sources, _id_text):
        return sources
    return _with_distinct_ids(_each_image_once(sources))
