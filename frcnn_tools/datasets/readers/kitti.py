"""KITTI object labels: `label_2` beside `image_2`."""

from itertools import islice

from ... import limits
from ...files.paths import walk
from ...files.text import read_lines
from ..entry import DatasetOptions
from ..findings import Notation
from ..labels import Labels
from ..survey import Format, Reading, Survey, Top
from .label_files import read_label_files

_NOTATION = Notation("line {}", "left {}, top {}, right {}, bottom {}")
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


def parse_labels(file: str) -> Labels:
    labels = Labels(file, continuous=False)
    for number, line in read_lines(file, limits.MAX_ANNOTATION_BYTES):
        if row := _split_row(line):
            name, corners = row
            labels.add(name, corners, number, corners, dontcare=name.casefold() == "dontcare")
        else:
            labels.report(f"expected a class and {_NUMBERS} numbers, found {line[:120]!r}", f"line {number}")
    return labels


def _recognises(start: str) -> bool:
    return any(map(_split_row, start.split("\n", 10)[:10]))


def _is_laid_out(top: Top) -> bool:
    folders = Top.of(top.folders["training"]).folders if "training" in top.folders else top.folders
    if top.path.name == "label_2" or "label_2" in folders:
        return True
    # YOLO has a `labels` folder too.
    labels = folders.get("labels")
    return labels is not None and any(KITTI.holds(f"{labels}/{name}") for name in islice(walk(labels, (".txt",)), 10))


def _read(survey: Survey, files: list[str], options: DatasetOptions) -> Reading:
    return read_label_files(KITTI, parse_labels, _NOTATION, survey, files, options)


KITTI = Format("KITTI", (".txt",), _recognises, _read, True, _is_laid_out)
