"""The plain loops that a user would write to check, export or draw a folder. Each returns its seconds."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

_MIN_SCORE, _NMS_OVERLAP, _DRAWN, _THUMBNAIL_SIDE = 0.3, 0.5, 10, 320


def _timed(loop: Callable[..., None]) -> Callable[..., float]:
    def seconds(*arguments: str) -> float:
        started = time.perf_counter()
        loop(*map(Path, arguments))
        return time.perf_counter() - started

    return seconds


def _records(proposals: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    with open(proposals) as lines:
        for record in map(json.loads, lines):
            yield proposals.parent / record["image"], record


def _confident(record: dict[str, Any]) -> list[list[float]]:
    """x, y, width and height."""
    boxes = [[x1, y1, x2 - x1 + 1, y2 - y1 + 1] for x1, y1, x2, y2 in record["boxes"]]
    return [boxes[index] for index in cv2.dnn.NMSBoxes(boxes, record["scores"], _MIN_SCORE, _NMS_OVERLAP)]


@_timed
def check(folder: Path) -> None:
    for path in sorted(folder.glob("*.xml")):
        root = ElementTree.parse(path).getroot()
        height, width = np.asarray(cv2.imread(str(path.with_suffix(".jpg")))).shape[:2]
        if (root.findtext("size/width"), root.findtext("size/height")) != (str(width), str(height)):
            print(path, "has another size")
        for box in root.iterfind("object/bndbox"):
            x1, y1, x2, y2 = (float(box.findtext(name, "")) for name in ("xmin", "ymin", "xmax", "ymax"))
            if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height):
                print(path, "has a bad box")


@_timed
def yolo(proposals: Path, output: Path) -> None:
    for name in ("images", "labels"):
        os.mkdir(output / name)
    for image, record in _records(proposals):
        with Image.open(image) as opened:
            width, height = opened.size
        shutil.copyfile(image, output / "images" / image.name)
        lines = (
            f"0 {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} {w / width:.6f} {h / height:.6f}\n"
            for x, y, w, h in _confident(record)
        )
        (output / "labels" / f"{image.stem}.txt").write_text("".join(lines))


@_timed
def crops(proposals: Path, output: Path) -> None:
    for image, record in _records(proposals):
        pixels = np.asarray(cv2.imread(str(image)))
        for number, box in enumerate(_confident(record)):
            x, y, w, h = map(round, box)
            cv2.imwrite(f"{output}/{image.stem}-{number}.jpg", pixels[y : y + h, x : x + w])


def _draw(pixels: np.ndarray, record: dict[str, Any], path: str) -> None:
    for box, score in zip(record["boxes"][:_DRAWN], record["scores"], strict=False):
        x1, y1, x2, y2 = map(round, box)
        cv2.rectangle(pixels, (x1, y1), (x2, y2), (0, 255, 0), 2)
        cv2.putText(pixels, f"{score:.2f}", (x1, y1 + 12), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 255, 0))
    cv2.imwrite(path, pixels)


@_timed
def drawings(proposals: Path, output: Path) -> None:
    for image, record in _records(proposals):
        _draw(np.asarray(cv2.imread(str(image))), record, f"{output}/{image.name}")


@_timed
def gallery(proposals: Path, output: Path) -> None:
    """`drawings`, and what a page needs for each image: the photo, a thumbnail and the boxes as data."""
    for image, record in _records(proposals):
        pixels, stem = np.asarray(cv2.imread(str(image))), output / image.stem
        scale = _THUMBNAIL_SIDE / max(pixels.shape)
        cv2.imwrite(f"{stem}-small.jpg", cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        _draw(pixels, record, f"{stem}-drawn.jpg")
        shutil.copyfile(image, f"{stem}.jpg")
        Path(f"{stem}.json").write_text(json.dumps(record))
