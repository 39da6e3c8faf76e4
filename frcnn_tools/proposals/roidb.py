"""Loads a dataset for training: checked, tidied, and with proposals merged in."""

import os
from functools import partial

import numpy as np

from ..boxes import mirror
from ..datasets.entry import Dataset, DatasetOptions, Entry
from ..datasets.load import load_for_training
from ..files.paths import StrPath
from .join import conflict, join_proposals
from .record import ProposalRecord


def _merge(entry: Entry, record: ProposalRecord | None, path: StrPath) -> None:
    """Puts the record's boxes after the entry's objects, in place of any proposals that it had."""
    problem = conflict(record, entry) if record else f"{path} has no proposals for it"
    if problem or not record:
        entry.report("bad-proposals", str(problem))
        return
    boxes = record.load()[0]
    entry.max_overlaps = entry.max_classes = entry.targets = None
    entry.keep_rows(entry.classes > 0)
    entry.boxes = np.concatenate([entry.boxes, mirror(boxes, entry.width) if entry.flipped else boxes])
    entry.classes = np.concatenate([entry.classes, np.zeros(len(boxes), np.int32)])
    entry.hard = np.concatenate([entry.hard, np.zeros(len(boxes), bool)])


def merge_proposals(path: StrPath | None, dataset: Dataset) -> None:
    """Gives each entry its boxes from the proposals file at `path`, if there is one."""
    if path:
        dataset.annotation_files.append(os.fspath(path))
        records = dict(zip(dataset.plain, join_proposals(path, dataset), strict=True))
        by_image = {entry.image: record for entry, record in records.items()}
        for entry in dataset.entries:
            _merge(entry, by_image.get(entry.image) if entry.flipped else records.pop(entry), path)


def load_roidb(
    path: StrPath,
    *,
    split: str | None = None,
    images: StrPath | None = None,
    image_list: StrPath | None = None,
    classes: StrPath | None = None,
    proposals: StrPath | None = None,
    ignore_exif: bool = False,
    drop_bad: bool = False,
) -> Dataset:
    """Reads a roidb pickle or a VOC, COCO, KITTI or YOLO dataset. The arguments are `frcnn minibatch`'s flags.

    Raises FrcnnError, naming each image and box that would poison training, unless `drop_bad` is set.
    """
    options = DatasetOptions(split, images, image_list, classes, ignore_exif)
    return load_for_training(path, options, drop_bad, partial(merge_proposals, proposals))
