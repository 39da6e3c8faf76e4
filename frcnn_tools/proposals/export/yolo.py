"""Ultralytics' layout, with the list of classes that labelImg looks for."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...boxes import sides
from .image import CREDIT, ExportedImage

IMAGES = "images"


def write_yolo(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    import yaml

    (folder / "labels").mkdir()
    for image in images:
        size = sides(image.boxes)
        fractions = np.concatenate([image.boxes[:, :2] + size / 2, size], 1) / image.size
        rows = "".join(f"0 {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n" for x, y, width, height in fractions.tolist())
        with open(f"{folder}/labels/{image.name}.txt", "wb") as file:
            file.write(rows.encode())
    (folder / "labels/classes.txt").write_bytes(f"{label}\n".encode())
    # Ultralytics needs both splits. With no `path`, it starts from this file's folder, so the export can be moved.
    settings = yaml.safe_dump(
        {"train": IMAGES, "val": IMAGES, "names": {0: label}}, allow_unicode=True, sort_keys=False
    )
    note = f"# These boxes are {CREDIT}. `val` repeats `train`: hold images out before you trust a score.\n"
    (folder / "data.yaml").write_bytes((note + settings).encode())
