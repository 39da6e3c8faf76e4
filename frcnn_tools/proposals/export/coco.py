"""COCO's instances file with its images, laid out as CVAT expects."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ...boxes import sides
from .image import CREDIT, ExportedImage
from .json_lists import JsonList

IMAGES = "images"
_CATEGORY = 1


def _add_annotations(annotations: JsonList, image: ExportedImage, image_id: int) -> None:
    starts, sizes = image.boxes[:, :2].tolist(), sides(image.boxes).round(2).tolist()
    for (x, y), (width, height), score in zip(starts, sizes, image.scores.tolist(), strict=True):
        annotations.append(
            {
                # From 1: to pycocotools' evaluation, an id of 0 means unmatched.
                "id": annotations.length + 1,
                "image_id": image_id,
                "category_id": _CATEGORY,
                "bbox": [x, y, width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
                "segmentation": [],
                "score": score,
            }
        )


def write_coco(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    (folder / "annotations").mkdir()
    info = json.dumps({"description": f"These boxes are {CREDIT}."})
    category = json.dumps({"id": _CATEGORY, "name": label, "supercategory": ""})
    with open(folder / "annotations/instances_default.json", "wb") as file, tempfile.TemporaryFile(dir=folder) as later:
        file.write(f'{{"info": {info},\n"licenses": [],\n"categories": [{category}],\n"images": ['.encode())
        listed, annotations = JsonList(file), JsonList(later)
        for number, image in enumerate(images, 1):
            listed.append({"id": number, "file_name": image.files[0], "width": image.width, "height": image.height})
            _add_annotations(annotations, image, number)
        file.write(b'\n],\n"annotations": [')
        later.seek(0)
        shutil.copyfileobj(later, file)
        file.write(b"\n]}\n")
