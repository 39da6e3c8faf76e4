"""Loads a dataset for training: checked, tidied, and with proposals merged in."""

import numpy as np

from ..boxes import mirror
from ..datasets.entry import Dataset, DatasetOptions, Entry
from ..datasets.open import open_dataset, require_images
from ..datasets.rules import apply_rules, decode_images, measure_image, remove_bad
from ..files import StrPath
from ..proposals.join import join_proposals, size_conflict
from ..proposals.record import Proposals


def _merge(entry: Entry, record: Proposals | None, path: StrPath) -> None:
    """Puts the record's boxes after the entry's objects, in place of any proposals that it had."""
    problem = size_conflict(record, entry) if record else f"{path} has no proposals for it"
    if problem or not record:
        entry.report("bad-proposals", str(problem))
        return
    boxes = record.load()[0]
    entry.max_overlaps = entry.max_classes = entry.targets = None
    entry.keep_rows(entry.classes > 0)
    entry.boxes = np.concatenate([entry.boxes, mirror(boxes, entry.width) if entry.flipped else boxes])
    entry.classes = np.concatenate([entry.classes, np.zeros(len(boxes), np.int32)])
    entry.hard = np.concatenate([entry.hard, np.zeros(len(boxes), bool)])


def inspect_dataset(dataset: Dataset, proposals: StrPath | None) -> None:
    """Applies the rules to the images, the objects and any proposals."""
    for entry in dataset.entries:
        measure_image(entry, dataset.adjusted)
    if proposals:
        records = dict(zip(dataset.plain, join_proposals(proposals, dataset), strict=True))
        by_image = {entry.image: record for entry, record in records.items()}
        for entry in dataset.entries:
            _merge(entry, by_image.get(entry.image) if entry.flipped else records.pop(entry), proposals)
    apply_rules(dataset, read_headers=False)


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
    dataset = open_dataset(path, DatasetOptions(split, images, image_list, classes, ignore_exif))
    require_images(dataset)
    inspect_dataset(dataset, proposals)
    if drop_bad:
        # Otherwise a truncated image would stop the very run that was told to leave bad ones out.
        list(decode_images(dataset))
    remove_bad(dataset, drop_bad)
    return dataset
