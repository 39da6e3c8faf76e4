"""The index of a folder of crops."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ...files.paths import real_parent, relative_path
from .image import ExportedImage, whole_pixels

IMAGES = "crops"
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_index(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    # `folder` is where the files wait, just inside the output.
    output = real_parent(folder)
    label = f"'{label}" if label.startswith(_FORMULA_STARTS) else label
    with open(folder / "index.csv", "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        index = csv.writer(file)
        index.writerow(("crop", "image", "label", "score", "x1", "y1", "x2", "y2"))
        for image in images:
            source = relative_path(image.source, output)
            source = f"./{source}" if source.startswith(_FORMULA_STARTS) else source
            rows = zip(image.files, image.scores.tolist(), whole_pixels(image.boxes).tolist(), strict=True)
            index.writerows((f"{IMAGES}/{crop}", source, label, score, *box) for crop, score, box in rows)
