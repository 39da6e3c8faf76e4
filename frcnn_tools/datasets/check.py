"""`frcnn check`: the rules, plus a full decode of each image and the things that are merely suspicious."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..boxes import SIZES, sides, size_groups
from ..config import Config
from ..errors import FrcnnError
from ..files.images import original_scale
from ..files.paths import StrPath
from .entry import Dataset, DatasetOptions, Entry, Finding
from .open import open_dataset, require_images
from .overlaps import is_usable
from .readers.roidb_pickle import ListLengthError
from .rules import box_finding, decode_images

# One cell of the originals' feature map.
MIN_RESIZED_SIDE = 16


def open_for_checking(path: StrPath, options: DatasetOptions) -> tuple[Dataset, list[Finding]]:
    """The dataset, and the findings about it as a whole. Boxes can be checked even where images cannot."""
    try:
        dataset = open_dataset(path, options)
    except ListLengthError as error:
        return open_dataset(path, replace(options, image_list=None)), [Finding("list-length", str(error))]
    try:
        require_images(dataset)
    except FrcnnError as error:
        return dataset, [Finding("images-not-checked", str(error).removeprefix(f"{dataset.path} "), "warning")]
    return dataset, []


def _add_warnings(entry: Entry, dataset: Dataset, config: Config) -> None:
    def warn(row: int, kind: str, problem: str) -> None:
        entry.findings += (box_finding(entry, row, dataset.classes, kind, problem, "warning"),)

    rows = np.flatnonzero(entry.classes)
    seen: set[tuple[float, ...]] = set()
    for row, corners in zip(rows.tolist(), map(tuple, entry.boxes[rows].tolist()), strict=True):
        if corners in seen:
            warn(row, "duplicate-box", "is a duplicate of an earlier box")
        seen.add(corners)
    if entry.width and entry.height:
        scale = original_scale(entry.width, entry.height, min(config.scales), config.max_size)
        resized = sides(entry.boxes[rows]) * scale
        for index in np.flatnonzero(resized.min(1) < MIN_RESIZED_SIDE):
            width, height = resized[index]
            warn(
                rows[index],
                "small-object",
                f"is {width:.1f} x {height:.1f} px after resizing, under {MIN_RESIZED_SIDE}",
            )
    if not entry.errors and not is_usable(entry, config):
        entry.report(
            "no-usable-roi", "no usable RoI (no foreground or background box), so training leaves it out", "warning"
        )


def examine(dataset: Dataset, config: Config, workers: int | None = None) -> Iterator[Entry]:
    """Adds to the findings of a dataset that has been through the rules, and yields each entry when it is done."""
    for entry in decode_images(dataset, workers):
        if not entry.flipped:
            _add_warnings(entry, dataset, config)
        yield entry


def summarize(dataset: Dataset, general: list[Finding]) -> dict[str, Any]:
    """The report of `frcnn check --json`."""
    classes, sizes = Counter[int](), Counter[int]()
    for entry in dataset.plain:
        classes.update(entry.classes[entry.classes > 0].tolist())
        sizes.update(size_groups(entry.boxes[entry.classes > 0]).tolist())
    findings: dict[str, list[dict[str, Any]]] = {"error": [], "warning": []}
    subjects = [(str(dataset.path), None, general), *((entry.name, entry.id, entry.findings) for entry in dataset)]
    for name, image_id, found in subjects:
        for finding in found:
            corners = finding.corners and [value if math.isfinite(value) else None for value in finding.corners]
            row = {"kind": finding.kind, "image": name, "id": image_id, "box": finding.box, "corners": corners}
            findings[finding.severity].append(row | {"message": finding.message})
    names = Counter[str]()
    for number, name in enumerate(dataset.classes[1:], 1):
        names[name] += classes[number]
    return {
        "images": len(dataset.plain),
        "objects": classes.total(),
        "errors": findings["error"],
        "warnings": findings["warning"],
        "adjusted": dict(dataset.adjusted),
        "classes": dict(names),
        "sizes": {name: sizes[group] for group, name in enumerate(SIZES)},
    }
