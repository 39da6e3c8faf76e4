"""Validates what a script passes to the functions of this package."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import limits
from ..config import Config
from ..datasets.entry import BACKGROUND, Dataset, Entry
from ..datasets.load import validate
from ..datasets.readers.roidb_pickle import entry_from_record
from ..datasets.rules import remove_bad
from ..errors import FrcnnError, SettingError
from .anchor_grid import single_grid

Roidb = Dataset | Sequence[Entry | Mapping[str, Any]]


class NoSuchBatchError(FrcnnError, IndexError):
    """An index past the last batch."""


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if not isinstance(value, int | np.integer) or not lowest <= value <= highest:
        raise SettingError(f"{name} is a whole number from {lowest} to {highest:,}, not {value!r}")
    return int(value)


def batch_number(index: int, count: int) -> int:
    """Negative indices count from the end, as in a list."""
    if not hasattr(index, "__index__"):
        raise SettingError(f"a batch's index is a whole number, not {index!r}")
    if not -count <= index < count:
        raise NoSuchBatchError(f"there is no batch {index} among {count:,}")
    return int(index) % count


def _as_entry(entry: object) -> Entry:
    if isinstance(entry, Mapping):
        return entry_from_record(entry, Counter())
    if not isinstance(entry, Entry):
        raise TypeError(f"it is of type {type(entry).__name__}, and not an Entry or a roidb's dict")
    columns = (entry.boxes, entry.classes, entry.hard)
    rows = len(entry.boxes)
    if [getattr(column, "shape", None) for column in columns] != [(rows, 4), (rows,), (rows,)]:
        raise ValueError("its boxes, classes and hard are not arrays of (N, 4), (N,) and (N,)")
    return entry


def as_entries(entries: Roidb) -> list[Entry]:
    """Takes the originals' dicts too."""
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise SettingError(f"expected a roidb, as load_roidb gives, or a list of entries, not {type(entries).__name__}")
    converted = []
    for index, entry in enumerate(entries):
        try:
            converted.append(_as_entry(entry))
        except KeyError as error:
            raise FrcnnError(f"entry {index} has no {error}") from None
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise FrcnnError(f"entry {index}: {error}") from None
    return converted


def class_count(entries: Sequence[Entry], num_classes: int | None) -> int:
    """`num_classes`, which must reach the entries' highest class, or else the least that does."""
    needed = 1 + max((int(entry.classes.max(initial=0)) for entry in entries), default=0)
    if num_classes is None:
        return needed
    return whole_number("num_classes, with the background,", num_classes, needed, limits.MAX_CLASSES + 1)


def as_dataset(roidb: Roidb, num_classes: int | None = None) -> Dataset:
    """A plain list is validated as a file's entries are, and its classes are named by their numbers."""
    if isinstance(roidb, Dataset):
        if num_classes not in (None, roidb.num_classes):
            raise SettingError(f"num_classes is {num_classes!r}, but {roidb.path} has {roidb.num_classes}")
        return roidb
    entries = [replace(entry) for entry in as_entries(roidb)]
    classes = (BACKGROUND, *map(str, range(1, class_count(entries, num_classes))))
    dataset = validate(Dataset("the roidb", entries, classes, named_classes=False))
    remove_bad(dataset, drop=False)
    return dataset


def validate_anchor_targets(config: Config) -> None:
    if not config.has_rpn:
        raise SettingError("--anchor-targets is for RPN mode, and RoI mode has no anchors; use --mode rpn")
    single_grid(config)
