"""PASCAL VOC's layout, which labelImg and CVAT open."""

import json
from collections.abc import Iterable
from html import escape
from pathlib import Path

from .image import CREDIT, ExportedImage, whole_pixels

IMAGES = "JPEGImages"
_ANNOTATION = """\
<annotation>
  <folder>{folder}</folder>
  <filename>{file}</filename>
  <source><annotation>{credit}</annotation></source>
  <size><width>{width}</width><height>{height}</height><depth>3</depth></size>
  <segmented>0</segmented>
{objects}</annotation>
"""
_OBJECT = """\
  <object>
    <name>{}</name>
    <pose>Unspecified</pose>
    <truncated>0</truncated>
    <difficult>0</difficult>
    <bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>
  </object>
"""


def _annotation(image: ExportedImage, label: str) -> str:
    # Whole numbers, because many readers call int() on them; and VOC counts from 1.
    objects = "".join(_OBJECT.format(escape(label), *box) for box in (whole_pixels(image.boxes) + 1).tolist())
    return _ANNOTATION.format(
        folder=IMAGES,
        file=escape(image.files[0]),
        credit=CREDIT,
        width=image.width,
        height=image.height,
        objects=objects,
    )


def write_voc(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    (folder / "Annotations").mkdir()
    (folder / "ImageSets/Main").mkdir(parents=True)
    with open(folder / "ImageSets/Main/default.txt", "wb") as split:
        for image in images:
            with open(f"{folder}/Annotations/{image.name}.xml", "wb") as file:
                file.write(_annotation(image, label).encode())
            split.write(f"{image.name}\n".encode())
    # Without it Datumaro, which is CVAT's reader, knows only VOC's classes. Its labelmap.txt cannot hold a colon.
    (folder / "dataset_meta.json").write_text(json.dumps({"labels": [label]}) + "\n")
