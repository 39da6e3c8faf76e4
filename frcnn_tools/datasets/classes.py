"""Class names and their order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..errors import FrcnnError, listed
from ..files.paths import StrPath
from ..files.text import read_lines
from .entry import BACKGROUND, Dataset

VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable"),
    *("dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)


def class_key(name: str) -> str:
    """Equal for names that differ only in case or spaces."""
    return "".join(name.split()).casefold()


def infer_classes(names: Iterable[str], adjusted: Counter[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """For formats that declare no order: the classes, and the number of each spelling in `names`."""
    spellings = Counter(names)
    by_key: dict[str, str] = {}
    for name in sorted(spellings, key=lambda name: (-spellings[name], name)):
        by_key.setdefault(class_key(name), name)
    if by_key.keys() <= set(VOC_CLASSES):
        by_key = {name: name for name in VOC_CLASSES}
    keys = {key: number for number, key in enumerate(sorted(by_key), 1)}
    respelled = sum(count for name, count in spellings.items() if name != by_key[class_key(name)])
    adjusted += Counter({"class names that differ in case or spaces, merged": respelled})
    return (BACKGROUND, *(by_key[key] for key in keys)), {name: keys[class_key(name)] for name in spellings}


def read_class_names(path: StrPath) -> list[str]:
    names = [line for _, line in read_lines(path)]
    if names and names[0].casefold() == BACKGROUND:
        del names[0]
    if not names:
        raise FrcnnError(f"{path}: no class names; write one a line")
    return names


def reorder_classes(dataset: Dataset, names: Sequence[str], source: StrPath) -> Dataset:
    """Renumbers the dataset's classes to follow `names` or, where it has only numbers, names them."""
    numbers = {class_key(name): number for number, name in enumerate(names, 1)}
    if len(numbers) < len(names):
        twice = [key for key, count in Counter(map(class_key, names)).items() if count > 1]
        raise FrcnnError(f"{source}: listed twice: {listed(twice)}")
    used = {0}.union(*(entry.classes[entry.classes > 0].tolist() for entry in dataset))
    if not dataset.named_classes:
        if max(used) > len(names):
            raise FrcnnError(f"{source} names {len(names)} classes, but {dataset.path} uses class {max(used)}")
    else:
        renumber = np.array([0, *(numbers.get(class_key(name), 0) for name in dataset.classes[1:])], np.int32)
        if unknown := [dataset.classes[number] for number in sorted(used) if number and not renumber[number]]:
            raise FrcnnError(f"{source} lacks classes that {dataset.path} uses: {listed(unknown)}; add them to it")
        for entry in dataset:
            entry.classes, entry.max_overlaps, entry.max_classes, entry.targets = (
                renumber[entry.classes],
                None,
                None,
                None,
            )
    return replace(dataset, classes=(BACKGROUND, *names), named_classes=True)
