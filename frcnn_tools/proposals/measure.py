"""`frcnn recall`: the recall of a dataset's objects by proposal files."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..datasets.entry import Dataset, DatasetOptions
from ..datasets.load import load_annotations
from ..errors import FrcnnError
from ..files.paths import StrPath
from .join import ids_without_proposals, join_proposals, require_same_sizes
from .recall import DEFAULT_TOPS, RecallFigures, evaluate_recall, is_counted
from .record import ProposalRecord, load_validated


class RecallReport(NamedTuple):
    """Both dicts go by the proposal files' names, as they were given."""

    figures: dict[str, dict[int, RecallFigures]]
    missing: dict[str, list[str | int | None]]  # the ids of images with no proposals, whose objects count as missed
    dataset: Dataset  # bad annotations are left out of the figures, and stay in its entries' `errors`


def measure_recall(
    proposals: StrPath | Iterable[StrPath],
    dataset: StrPath,
    tops: Sequence[int] = DEFAULT_TOPS,
    *,
    by_class: bool = False,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    ignore_exif: bool = False,
) -> RecallReport:
    """The arguments are `frcnn recall`'s. `proposals` is one file or several."""
    truth = load_annotations(dataset, DatasetOptions(split, images, image_list, classes, ignore_exif))
    report, entries = RecallReport({}, {}, truth), truth.plain
    if not any(is_counted(entry).any() for entry in entries):
        raise FrcnnError(f"{dataset} has no objects to recall; `frcnn check` lists any that are bad")
    for path in [proposals] if isinstance(proposals, str | os.PathLike) else proposals:
        records = join_proposals(path, truth)
        require_same_sizes(records, entries)
        loaded = (
            load_validated(record or ProposalRecord(), f"{path}: {entry.name}")
            for record, entry in zip(records, entries, strict=True)
        )
        report.figures[str(path)] = evaluate_recall((boxes for boxes, _ in loaded), truth, tops, by_class=by_class)
        report.missing[str(path)] = ids_without_proposals(records, entries)
        del records  # before the next file is read
    return report
