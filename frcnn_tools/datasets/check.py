"""`frcnn check`: the rules, plus a full decode of each image and the things that are merely suspicious."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..boxes import sides
from ..config import Config
from ..files.images import original_scale
from ..files.paths import StrPath
from .entry import Dataset, DatasetOptions, Entry
from .findings import Finding
from .load import Amend, validate_and_decode
from .open import UNNAMED_IMAGES, open_dataset
from .overlaps import is_usable
from .readers.roidb_pickle import ListLengthError
from .rules import box_finding, box_numbers

# One cell of the originals' feature map.
MIN_RESIZED_SIDE = 16


def open_for_checking(path: StrPath, options: DatasetOptions) -> Dataset:
    """Boxes can be checked even where images cannot."""
    try:
        dataset = open_dataset(path, options)
    except ListLengthError as error:
        dataset = open_dataset(path, replace(options, image_list=None))
        dataset.findings.append(Finding("list-length", str(error)))
        return dataset
    if not dataset.names_images:
        dataset.findings.append(Finding("images-not-checked", UNNAMED_IMAGES, "warning"))
    return dataset


def _suspicious_rows(entry: Entry, config: Config) -> Iterator[tuple[int, str, str]]:
    """The row, the kind of warning and the problem."""
    rows = np.flatnonzero(entry.classes)
    seen: set[tuple[float, ...]] = set()
    for row, corners in zip(rows.tolist(), map(tuple, entry.boxes[rows].tolist()), strict=True):
        if corners in seen:
            yield row, "duplicate-box", "is a duplicate of an earlier box"
        seen.add(corners)
    if entry.width and entry.height:
        scale = original_scale(entry.width, entry.height, min(config.scales), config.max_size)
        for row, (width, height) in zip(rows.tolist(), (sides(entry.boxes[rows]) * scale).tolist(), strict=True):
            if min(width, height) < MIN_RESIZED_SIDE:
                yield row, "small-object", f"is {width:.1f} x {height:.1f} px after resizing, under {MIN_RESIZED_SIDE}"


def _add_warnings(entry: Entry, dataset: Dataset, config: Config) -> None:
    if suspicious := list(_suspicious_rows(entry, config)):
        numbers = box_numbers(entry).tolist()
        entry.findings += tuple(
            box_finding(entry, row, numbers[row], dataset.classes, kind, problem, "warning")
            for row, kind, problem in suspicious
        )
    if not entry.errors and not is_usable(entry, config):
        entry.report(
            "no-usable-roi", "no usable RoI (no foreground or background box), so training leaves it out", "warning"
        )


def examine(
    dataset: Dataset, config: Config, workers: int | None = None, amend: Amend | None = None
) -> Iterator[Entry]:
    """Validates a dataset, adds all else that can be found to its findings, and yields each entry when it is done."""
    for entry in validate_and_decode(dataset, workers, amend):
        if not entry.flipped:
            _add_warnings(entry, dataset, config)
        yield entry
