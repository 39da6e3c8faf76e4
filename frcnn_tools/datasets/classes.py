"""Class names and their order."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..errors import FrcnnError, listed
from ..files.paths import StrPath
from ..files.text import read_lines
from .entry import BACKGROUND, Dataset

# Darknet's, labelImg's and Label Studio's, and Roboflow's.
NAME_FILES = (".names", "classes.txt", "_darknet.labels")
VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable"),
    *("dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)


@lru_cache(4096)
def tidy_name(name: str) -> str:
    """With single spaces, and accents composed."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def class_key(name: str) -> str:
    """Equal for names that differ only in case, spaces or the width of their letters."""
    return "".join(unicodedata.normalize("NFKC", name).split()).casefold()


class Classes(NamedTuple):
    names: tuple[str, ...]  # the background first
    numbers: dict[str, int]  # of each spelling


def _numbered(names: Iterable[str], spellings: Counter[str], adjusted: Counter[str]) -> Classes:
    """The first of `names` with each key is a class."""
    by_key: dict[str, str] = {}
    for name in names:
        by_key.setdefault(class_key(name), name)
    numbers = {key: number for number, key in enumerate(by_key, 1)}
    respelled = sum(count for name, count in spellings.items() if name != by_key[class_key(name)])
    adjusted += Counter({"class names that differ in case or spaces, merged": respelled})
    return Classes((BACKGROUND, *by_key.values()), {name: numbers[class_key(name)] for name in spellings})


def infer_classes(spellings: Counter[str], adjusted: Counter[str]) -> Classes:
    """For formats that declare no order: VOC's classes if they will do, else the commonest spellings, sorted."""
    if set(map(class_key, spellings)) <= set(VOC_CLASSES):
        return _numbered(VOC_CLASSES, spellings, adjusted)
    return _numbered(sorted(spellings, key=lambda name: (class_key(name), -spellings[name], name)), spellings, adjusted)


def declared_classes(names: Sequence[str], adjusted: Counter[str]) -> Classes:
    """For formats that list their classes. A name keeps its first place and its first spelling."""
    return _numbered(names, Counter(set(names)), adjusted)


def is_names_file(name: str) -> bool:
    return name.lower() in NAME_FILES or os.path.splitext(name)[1].lower() in NAME_FILES


def read_class_names(path: StrPath) -> list[str]:
    names = [tidy_name(line) for _, line in read_lines(path)]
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
            entry.classes = renumber[entry.classes]
            entry.max_overlaps = entry.max_classes = entry.targets = None
    return replace(dataset, classes=(BACKGROUND, *names), named_classes=True)
