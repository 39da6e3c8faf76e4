"""Ultralytics' layout, with the list of classes that labelImg looks for."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...boxes import sides
from .image import CREDIT, ExportedImage

IMAGES = "images"


def write_yolo(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    (folder / "labels").mkdir()
    for image in images:
        size = sides(image.boxes)
        fractions = np.concatenate([image.boxes[:, :2] + size / 2, size], 1) / image.size
        rows = "".join(f"0 {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n" for x, y, width, height in fractions.tolist())
        with open(f"{folder}/labels/{image.name}.txt", "wb") as file:
            file.write(rows.encode())
    (folder / "labels/classes.txt").write_bytes(f"{label}\n".encode())
    # Ultralytics needs both splits. With no `path`, it starts from this file's folder, so the export can be moved.
    # A JSON string is also one of YAML.
    settings = f"train: {IMAGES}\nval: {IMAGES}\nnames:\n  0: {json.dumps(label, ensure_ascii=False)}\n"
    note = f"# These boxes are {CREDIT}. `val` repeats `train`: hold images out before you trust a score.\n"
    (folder / "data.yaml").write_bytes((note + settings).encode())
