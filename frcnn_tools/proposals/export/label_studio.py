"""Label Studio's tasks with predictions, and the labelling config that they fit."""

import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ...boxes import sides
from ...errors import SettingError
from .image import CREDIT, ExportedImage
from .json_lists import JsonList

IMAGES = "images"
# Label Studio serves this from its document root, which is to be the export's folder.
_IMAGE_URL = f"/data/local-files/?d={IMAGES}/"
_CONFIG = """\
<View>
  <Image name="image" value="$image" zoom="true" zoomControl="true"/>
  <RectangleLabels name="label" toName="image">
    <Label value="{label}"/>
  </RectangleLabels>
</View>
"""


def _task(image: ExportedImage, label: str) -> dict[str, Any]:
    percents = (100 * np.concatenate([image.boxes[:, :2], sides(image.boxes)], 1) / image.size).round(5).tolist()
    scores = image.scores.tolist()
    regions = [
        {
            "id": f"box{number}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": image.width,
            "original_height": image.height,
            "image_rotation": 0,
            "value": {"x": x, "y": y, "width": width, "height": height, "rotation": 0, "rectanglelabels": [label]},
            "score": score,
        }
        for number, ((x, y, width, height), score) in enumerate(zip(percents, scores, strict=True), 1)
    ]
    # The weakest box's score, so that sorting tasks by it puts the doubtful ones first.
    prediction = {"model_version": CREDIT, "score": min(scores, default=0.0), "result": regions}
    return {"data": {"image": _IMAGE_URL + quote(image.files[0])}, "predictions": [prediction]}


def write_label_studio(images: Iterable[ExportedImage], label: str, folder: Path) -> None:
    if re.search(r"\$\S", label):
        raise SettingError(f"Label Studio would take the $ in {label!r} for a variable; choose another --label")
    (folder / "label_config.xml").write_bytes(_CONFIG.format(label=escape(label)).encode())
    with open(folder / "tasks.json", "wb") as file:
        file.write(b"[")
        tasks = JsonList(file)
        for image in images:
            tasks.append(_task(image, label))
        file.write(b"\n]\n")
