"""Reads the originals' roidb: a pickled list of dicts."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ... import limits
from ...boxes import as_boxes
from ...errors import FrcnnError
from ...files.paths import real_parent
from ...files.pickles.read import SparseMatrix, load_pickle
from ..entry import BACKGROUND, NO_BOXES, Dataset, DatasetOptions, Entry
from ..locate import ImageFinder, ids_below_common_folder, image_stem, read_names

# In a uint16 cache, a coordinate a little below 0 wraps round to just under 65536.
_WRAPPED = 65_000


class ListLengthError(FrcnnError):
    """An image list that cannot belong to the cache."""


def _text(value: Any) -> str:
    """Python 2's UTF-8 strings were unpickled as Latin-1."""
    try:
        return (value if isinstance(value, bytes) else str(value).encode("latin-1")).decode()
    except UnicodeError:
        return os.fsdecode(value)


def _boxes(values: Any, key: str, adjusted: Counter[str]) -> np.ndarray:
    array = np.asarray(values)
    if array.size and array.shape[1:] != (4,):
        raise ValueError(f"{key} has shape {array.shape}, not (N, 4)")
    boxes = as_boxes(array)
    if array.dtype == np.uint16 and array.max(initial=0) >= _WRAPPED:
        wrapped = boxes >= _WRAPPED
        adjusted["wrapped uint16 coordinates such as 65535, read as 0"] += int(wrapped.sum())
        boxes[wrapped] -= 65536
        boxes[boxes == -1] = 0
    return boxes


def _column(record: Mapping[str, Any], key: str, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    values: np.ndarray = np.asarray(record[key], dtype)
    if values.size != math.prod(shape):
        raise ValueError(f"{key} has shape {values.shape}, but there are {shape[0]} boxes")
    return values.reshape(shape)


def entry_from_record(record: Mapping[str, Any], adjusted: Counter[str]) -> Entry:
    """One of the originals' dicts. Its image path is left as stored."""
    wraps = adjusted.total()
    boxes = _boxes(record["boxes"], "boxes", adjusted)
    count = len(boxes)
    classes = _column(record, "gt_classes", np.int32, (count,))
    if count and not 0 <= classes.min() <= classes.max() <= limits.MAX_CLASSES:
        raise ValueError(
            f"gt_classes runs from {classes.min()} to {classes.max()}, not within 0 to {limits.MAX_CLASSES}"
        )
    image_id = record.get("id", record.get("image_id"))
    entry = Entry(
        image_id if isinstance(image_id, int | None) else _text(image_id),
        _text(record["image"]) if record.get("image") else None,
        boxes,
        classes,
        np.zeros(count, bool),
        _boxes(record["dontcare_areas"], "dontcare_areas", adjusted) if "dontcare_areas" in record else NO_BOXES,
        int(record.get("width") or 0),
        int(record.get("height") or 0),
        bool(record.get("flipped")),
        bool(record.get("ignore_exif")),
    )
    if "gt_ishard" in record:
        # Merging proposals leaves it as long as the ground truth.
        hard = np.asarray(record["gt_ishard"]).ravel()[:count]
        entry.hard[: len(hard)] = hard
    # What was worked out from wrapped boxes is wrong too.
    if adjusted.total() == wraps and "max_overlaps" in record and "max_classes" in record:
        entry.max_overlaps = _column(record, "max_overlaps", np.float32, (count,))
        entry.max_classes = _column(record, "max_classes", np.int32, (count,))
        if "bbox_targets" in record:
            entry.targets = _column(record, "bbox_targets", np.float32, (count, 5))
            if not np.isfinite(entry.targets).all():
                adjusted["entries with non-finite bbox_targets, worked out again"] += 1
                entry.targets = None

    # The originals mark COCO's crowds, and proposals inside them, with an overlap of -1.
    excluded = np.zeros(count, bool)
    overlaps = record.get("gt_overlaps")
    if isinstance(overlaps, SparseMatrix):
        excluded[overlaps.negative_rows] = True
    elif isinstance(overlaps, np.ndarray) and overlaps.size:
        excluded[np.nonzero(overlaps < 0)[0]] = True
    if "is_crowd" in record:
        excluded |= _column(record, "is_crowd", bool, (count,))
    if excluded.any():
        entry.dontcare = np.concatenate([entry.dontcare, boxes[excluded & (classes > 0)]])
        entry.keep_rows(~excluded)
    return entry


def _attach_list(entries: list[Entry], path: Path, image_list: str | os.PathLike[str]) -> None:
    names, plain = list(read_names(image_list)), sum(not entry.flipped for entry in entries)
    if len(names) == plain and len(entries) == 2 * plain:
        ordered = sorted(entries, key=lambda entry: entry.flipped)
        names *= 2
    elif len(names) == len(entries):
        ordered = entries
    else:
        raise ListLengthError(
            f"{image_list} lists {len(names)} images, but {path} has {plain} entries; "
            "give --image-list the list that the cache was made from"
        )
    for entry, name in zip(ordered, names, strict=True):
        entry.image = name
        entry.id = image_stem(name) if "/" not in name.replace("\\", "/") else None


def _resolve_images(entries: list[Entry], path: Path, options: DatasetOptions) -> None:
    located = [(entry, entry.image) for entry in entries if entry.image]
    folders = [os.path.dirname(os.path.abspath(options.image_list))] if options.image_list else []
    folders += [real_parent(path), os.getcwd()]
    finder = ImageFinder()
    for (entry, image), image_id in zip(located, ids_below_common_folder([image for _, image in located]), strict=True):
        entry.image = finder.repair(options.images, image) if options.images else finder.find(folders, image)
        entry.id = image_id if entry.id is None else entry.id


def _restore_flags(entries: list[Entry], records: list[Any]) -> None:
    """TFFRCNN's mirrored entries lose gt_ishard; their plain twins still have it."""
    twins = {entry.image: entry for entry in entries if not entry.flipped}
    for entry, record in zip(entries, records, strict=True):
        twin = twins.get(entry.image) if entry.flipped and entry.image else None
        if twin and "gt_ishard" not in record and len(twin.hard) == len(entry.hard):
            entry.hard = twin.hard


def read_roidb(path: Path, options: DatasetOptions) -> Dataset:
    records = load_pickle(path, "a roidb pickle")
    if not isinstance(records, list | tuple) or not all(isinstance(record, dict) for record in records):
        raise FrcnnError(f"{path}: not a roidb, which is a list of dicts with boxes and gt_classes")
    entries, adjusted, columns, names = [], Counter[str](), 1, None
    for index, record in enumerate(records):
        try:
            entry = entry_from_record(record, adjusted)
            columns = max(columns, *getattr(record.get("gt_overlaps"), "shape", ())[1:], 1)
            for numbers in (entry.classes, entry.max_classes, None if entry.targets is None else entry.targets[:, 0]):
                columns = columns if numbers is None else max(columns, int(numbers.max(initial=0)) + 1)
            if (
                names is None
                and isinstance(record.get("classes"), list | tuple)
                and record["classes"][:1] in ([BACKGROUND], (BACKGROUND,))
            ):
                names = tuple(map(str, record["classes"]))
        except KeyError as error:
            raise FrcnnError(f"{path}: not a roidb: entry {index} has no {error}") from None
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise FrcnnError(f"{path}: entry {index}: {error}") from None
        entry.position = index
        entries.append(entry)
    if columns > (len(names) if names else limits.MAX_CLASSES + 1):
        raise FrcnnError(f"{path}: it uses {columns - 1:,} classes, more than {'it names' if names else 'the limit'}")
    bare = not all(entry.image for entry in entries)
    if options.image_list and bare:
        _attach_list(entries, path, options.image_list)
    _resolve_images(entries, path, options)
    _restore_flags(entries, list(records))
    classes = names or (BACKGROUND, *map(str, range(1, columns)))
    return Dataset(path, entries, classes, named_classes=names is not None, follows_list=bare, adjusted=adjusted)
