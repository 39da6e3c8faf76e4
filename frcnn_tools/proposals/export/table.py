"""The formats that `export` writes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import coco, crops, label_studio, voc, yolo
from .image import ExportedImage
from .pixels import Original, StoredPixels, store_crops, store_image


class Format(NamedTuple):
    images: str  # the folder that `store` fills
    store: Callable[[Original, np.ndarray, str, str], StoredPixels]  # one image's pixels, on any thread
    write: Callable[[Iterable[ExportedImage], str, Path], None]  # everything else, as the images arrive


FORMATS = {
    "yolo": Format(yolo.IMAGES, store_image, yolo.write_yolo),
    "voc": Format(voc.IMAGES, store_image, voc.write_voc),
    "coco": Format(coco.IMAGES, store_image, coco.write_coco),
    "label-studio": Format(label_studio.IMAGES, store_image, label_studio.write_label_studio),
    "crops": Format(crops.IMAGES, store_crops, crops.write_index),
}
