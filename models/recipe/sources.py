"""The public sets of other kinds than photos, which sources.csv lists and the model card credits."""

import csv
from pathlib import Path

import cv2
import numpy as np

from frcnn_tools import FrcnnError, load_roidb, read_image
from frcnn_tools.training.views import Sample


def _from_masks(folder: Path) -> Sample:
    """The nuclei come as an image and a mask for each of them."""
    image = next(folder.glob("images/*.png"))
    bounds = [cv2.boundingRect(read_image(mask)[..., 0]) for mask in sorted(folder.glob("masks/*.png"))]
    objects = np.array([(x, y, x + width, y + height, 1.0) for x, y, width, height in bounds if width])
    height, width = read_image(image).shape[:2]
    return Sample(str(image), False, (width, height), objects, np.zeros((0, 4)))


def _samples(source: dict[str, str], clones: Path) -> list[Sample]:
    path = clones / source["repository"].split("/")[1] / source["path"]
    if not path.exists():
        raise FrcnnError(f"clone github.com/{source['repository']} into {clones}, and check out {source['commit']}")
    if source["name"] == "nuclei":
        return [_from_masks(folder) for folder in sorted(path.iterdir())]
    dataset = load_roidb(path, split=source["split"] or None, drop_bad=True)
    return [Sample.of(entry) for entry in dataset if len(entry.boxes)]


def other_kinds(clones: Path) -> list[list[Sample]]:
    """Each set's labelled images. `clones` holds the repositories, under their own names."""
    with open(Path(__file__).with_name("sources.csv"), newline="") as file:
        return [_samples(source, clones) for source in csv.DictReader(file)]
