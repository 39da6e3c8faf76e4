"""COCO datasets: their splits, images and classes."""

import math
import os
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np

from ...boxes import from_xywh
from ...errors import FrcnnError, listed
from ..entry import BACKGROUND, Dataset, DatasetOptions, Entry
from ..locate import ImageFinder, subfolder
from .coco_json import Category, parse_coco

_NOT_BOXES = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def annotation_files(folder: Path) -> dict[str, Path]:
    """By split: annotations/instances_SPLIT.json, or SPLIT/_annotations.coco.json as Roboflow exports it."""
    annotations = subfolder(folder, "annotations")
    files = sorted(annotations.glob("[!.]*.json")) if annotations else []
    splits = {file.stem.removeprefix("instances_"): file for file in files if not file.name.startswith(_NOT_BOXES)}
    return splits or {file.parent.name: file for file in sorted(folder.glob("*/_annotations.coco.json"))}


def _image_folders(path: Path) -> list[Path]:
    here, split = Path(os.path.abspath(path)).parent, path.stem.removeprefix("instances_")
    names = (split, f"images/{split}", split.rpartition("_")[2], "images", "JPEGImages", "data", ".")
    return [root / name for root in (here, here.parent) for name in names if (root / name).is_dir()]


def _sort_key(category: Category) -> tuple[float, str]:
    return float(category.id) if str(category.id).isdecimal() else math.inf, str(category.id)


def read_coco(path: Path, options: DatasetOptions) -> Dataset:
    content = parse_coco(path)
    categories = sorted(content.categories, key=_sort_key)
    numbers = {str(category.id): number for number, category in enumerate(categories, 1)}
    positions = {str(image.id): position for position, image in enumerate(content.images)}
    for what, items, unique in (("image", content.images, positions), ("category", categories, numbers)):
        if len(unique) < len(items):
            repeated = [key for key, count in Counter(str(item.id) for item in items).items() if count > 1]
            raise FrcnnError(f"{path}: each {what} needs an id of its own, but these repeat: {listed(repeated)}")

    annotations = content.annotations
    owners = np.array([positions.get(str(item.image_id), -1) for item in annotations], np.int64)
    classes = np.array([numbers.get(str(item.category_id), 0) for item in annotations], np.int32)
    crowds = np.array([bool(item.iscrowd) for item in annotations], bool)
    values = (item.bbox if item.bbox and len(item.bbox) == 4 else (None,) * 4 for item in annotations)
    boxes = from_xywh(np.fromiter(chain.from_iterable(values), np.float64, 4 * len(annotations)).reshape(-1, 4))
    unlisted = {index: annotations[index].category_id for index in np.flatnonzero((classes == 0) & (owners >= 0))}
    # They are most of the memory, which the entries can then use.
    annotations.clear()

    # Sorted so that each image's objects, and then its crowds, are one slice.
    keys = 2 * owners + crowds
    order = np.argsort(keys, kind="stable")
    bounds = np.searchsorted(keys[order], np.arange(2 * len(positions) + 1)).tolist()
    boxes, numbered, hard = boxes[order], classes[order], np.zeros(len(order), bool)

    finder, folders, entries = ImageFinder(), _image_folders(path), []
    if content.images:
        first = content.images[0].file_name
        folders.sort(key=lambda folder: not finder.matches(folder, first))
    for position, image in enumerate(content.images):
        name = image.file_name
        file = finder.repair(options.images, name) if options.images else finder.find(folders, name)
        rows, crowd = (
            slice(*bounds[2 * position : 2 * position + 2]),
            slice(*bounds[2 * position + 1 : 2 * position + 3]),
        )
        size = (image.width or 0, image.height or 0)
        entries.append(Entry(image.id, file, boxes[rows], numbered[rows], hard[rows], boxes[crowd], *size))
    for index, category_id in unlisted.items():
        message = f"{path}: annotations[{index}] has category_id {category_id}, which is not listed"
        entries[owners[index]].report("bad-annotation", message)
    adjusted = +Counter({"annotations of images that the file does not list, passed over": int((owners < 0).sum())})
    return Dataset(path, entries, (BACKGROUND, *(category.name.strip() for category in categories)), adjusted=adjusted)
