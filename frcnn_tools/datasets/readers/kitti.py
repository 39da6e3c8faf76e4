"""KITTI object labels: `label_2` beside `image_2`."""

import os
from collections import Counter
from pathlib import Path

from ... import limits
from ...errors import FrcnnError
from ...files.paths import walk, without_suffix
from ...files.text import read_lines
from ..entry import Dataset, DatasetOptions
from ..locate import ImageFinder, choose_split, subfolder
from .labelled import Labels, build_dataset, parse_or_report, select_split

# The numbers after the class name: truncation, occlusion, angle, the box, and seven for the 3-D pose.
_NUMBERS = 14


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _split_row(line: str) -> tuple[str, list[float]] | None:
    fields = line.split()
    start = next((index for index, text in enumerate(fields) if _is_number(text)), 0)
    # Detections add a score.
    if start == 0 or len(fields) - start not in (_NUMBERS, _NUMBERS + 1) or not all(map(_is_number, fields[start:])):
        return None
    return " ".join(fields[:start]), [float(text) for text in fields[start + 3 : start + 7]]


def parse_labels(path: str) -> Labels:
    labels = Labels()
    for number, line in read_lines(path, limits.MAX_ANNOTATION_BYTES):
        row = _split_row(line)
        if row is None:
            raise FrcnnError(f"{path}: line {number}: expected a class and {_NUMBERS} numbers, found {line[:120]!r}")
        name, corners = row
        if name.casefold() == "dontcare":
            labels.dontcare.append(corners)
        else:
            labels.add(name, corners)
    return labels


def label_folder(path: Path) -> Path | None:
    """The folder of KITTI labels that `path` is or holds."""
    if path.name == "label_2":
        return path
    root = subfolder(path, "training") or path
    if found := subfolder(root, "label_2"):
        return found
    # YOLO has a `labels` folder too, but its rows start with a number.
    labels = subfolder(root, "labels")
    for name in walk(labels, (".txt",)) if labels else ():
        parsed = parse_or_report(parse_labels, f"{labels}/{name}")
        if parsed.problem or parsed.names:
            return labels if parsed.names else None
    return None


def read_kitti(path: Path, folder: Path, options: DatasetOptions) -> Dataset:
    root = Path(os.path.abspath(folder)).parent
    images = options.images or subfolder(root, "image_2", "images") or root / "image_2"
    parsed = {
        without_suffix(name): parse_or_report(parse_labels, f"{folder}/{name}") for name in walk(folder, (".txt",))
    }
    splits = {file.stem: file for home in (root, path) for file in home.glob("ImageSets/[!.]*.txt")}
    selected = list(parsed.items())
    if (options.split and (splits or options.split != root.name)) or (splits and not options.image_list):
        selected = select_split(choose_split(splits, options.split, path), parsed, folder)
    finder = ImageFinder()
    chosen = [(key, finder.find([images], key), labels) for key, labels in selected]
    return build_dataset(path, chosen, list(parsed.values()), Counter())
