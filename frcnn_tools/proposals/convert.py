"""`frcnn convert`: rewrites a proposals file in another format."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ..datasets.entry import Dataset, DatasetOptions
from ..datasets.open import open_dataset
from ..datasets.rules import measure_image
from ..errors import FrcnnError, SettingError
from ..files.outputs import check_output
from ..files.paths import StrPath
from .formats.table import JSONL, format_for, is_standard_stream, read_proposals
from .join import as_in_dataset, ids_without_proposals, join_proposals, require_same_sizes
from .record import ProposalRecord
from .write import write_output


class Conversion(NamedTuple):
    images: int
    missing: list[str | int | None]  # the ids of the dataset's images that had no proposals, and got an empty entry
    dataset: Dataset | None


def _fill_in_sizes(dataset: Dataset) -> None:
    for entry in dataset.plain:
        if not (entry.width and entry.height):
            measure_image(entry, dataset.adjusted)
            if not entry.width:
                raise FrcnnError(
                    f"{entry.name}: jsonl needs its size, but no image can be read; see --images and --image-list"
                )


def _own_files(proposals: StrPath) -> Iterator[StrPath | None]:
    """The file, and the images that it names. A pipe can be read only once."""
    if os.path.isfile(proposals) and not is_standard_stream(proposals):
        yield proposals
        yield from (record.image for record in read_proposals(proposals))


def _at_least_one(proposals: StrPath) -> Iterator[ProposalRecord]:
    """A pipe is empty when the command before it has failed, which must not cost the output."""
    records = read_proposals(proposals)
    if (first := next(records, None)) is None:
        raise FrcnnError(f"{'stdin' if is_standard_stream(proposals) else proposals} holds no proposals")
    return chain([first], records)


def convert_proposals(
    proposals: StrPath,
    output: StrPath,
    format: str | None = None,
    *,
    dataset: StrPath | None = None,
    top: int | None = None,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
    force: bool = False,
) -> Conversion:
    """The arguments are `frcnn convert`'s."""
    chosen = format_for(output, format)
    if not dataset and (split or images or image_list):
        raise SettingError("--split, --images and --image-list go with --dataset")
    loaded = open_dataset(dataset, DatasetOptions(split, images, image_list, classes, ignore_exif)) if dataset else None
    if not is_standard_stream(output):
        check_output(output, force, chain([classes], loaded.input_files() if loaded else (), _own_files(proposals)))
    if not loaded:
        return Conversion(write_output(_at_least_one(proposals), output, chosen, top, force, ()), [], None)
    entries, found = loaded.plain, join_proposals(proposals, loaded)
    if chosen is JSONL:
        _fill_in_sizes(loaded)
    require_same_sizes(found, entries)
    count = write_output(map(as_in_dataset, found, entries), output, chosen, top, force, ())
    return Conversion(count, ids_without_proposals(found, entries), loaded)
