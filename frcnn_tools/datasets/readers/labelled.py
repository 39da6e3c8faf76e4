"""What VOC and KITTI share: a file of named objects for each image, and splits that list the files."""

import sys
from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...boxes import as_boxes
from ...errors import FrcnnError
from ..classes import infer_classes
from ..entry import Dataset, Entry
from ..locate import base_name, image_stem, read_names


@dataclass(slots=True)
class Labels:
    """The content of one annotation file. Corners are 0-based and inclusive."""

    names: list[str] = field(default_factory=list)
    corners: "array[float]" = field(default_factory=lambda: array("d"))  # four for each name
    hard: list[bool] = field(default_factory=list)
    dontcare: list[list[float]] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    filename: str = ""
    problem: str | None = None

    def add(self, name: str, corners: list[float], hard: bool = False) -> None:
        self.names.append(sys.intern(name))
        self.corners.extend(corners)
        self.hard.append(hard)


def parse_or_report(parse: Callable[[str], Labels], path: str) -> Labels:
    """One unreadable file must not hide the other files' problems."""
    try:
        return parse(path)
    except FrcnnError as error:
        return Labels(problem=str(error))


def select_split(split_file: Path, labels: Mapping[str, Labels], folder: Path) -> list[tuple[str, Labels]]:
    """The id and the labels of each image that `split_file` lists."""
    chosen = []
    for name in read_names(split_file):
        # A class's own split file has a second column, in which -1 marks the images without that class.
        first, *rest = name.rsplit(None, 1)
        if name not in labels and rest in (["1"], ["0"], ["-1"]):
            if rest == ["-1"]:
                continue
            name = first
        key = next((key for key in (name, image_stem(name), image_stem(base_name(name))) if key in labels), name)
        chosen.append(
            (key, labels.get(key) or Labels(problem=f"{split_file} lists it, but {folder} has no file for it"))
        )
    return chosen


def build_dataset(
    path: Path, chosen: list[tuple[str, str, Labels]], everything: list[Labels], adjusted: Counter[str]
) -> Dataset:
    """`chosen` holds each entry's id, image and labels. Classes come from `everything`, so that splits agree."""
    classes, numbers = infer_classes((name for labels in everything for name in labels.names), adjusted)
    entries = []
    for image_id, image, labels in chosen:
        numbered = np.array([numbers[name] for name in labels.names], np.int32)
        boxes, hard = as_boxes(labels.corners), np.array(labels.hard, bool)
        entry = Entry(image_id, image, boxes, numbered, hard, as_boxes(labels.dontcare), *labels.size)
        if labels.problem:
            entry.report("bad-annotation", labels.problem)
        entries.append(entry)
    return Dataset(path, entries, classes, adjusted=adjusted)
