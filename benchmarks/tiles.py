"""Recall on 4000 x 3000 mosaics of VOC photos, with and without tiles.

python -m benchmarks.tiles /data/VOC2007 test
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from frcnn_tools import Entry, evaluate_recall, imdb_proposals, load_model, load_roidb, read_image
from frcnn_tools.boxes import to_continuous
from frcnn_tools.proposals.recall import counted_objects

WIDTH, HEIGHT, PHOTOS_A_SIDE = 500, 375, 8
TILE, TOP = 600, 2000


def mosaic(entries: list[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (3000, 4000, 3) and continuous corners (G, 4), from 64 photos."""
    pixels, corners = np.zeros((PHOTOS_A_SIDE * HEIGHT, PHOTOS_A_SIDE * WIDTH, 3), np.uint8), []
    for place, entry in enumerate(entries):
        x, y = place % PHOTOS_A_SIDE * WIDTH, place // PHOTOS_A_SIDE * HEIGHT
        pixels[y : y + HEIGHT, x : x + WIDTH] = cv2.resize(read_image(entry.image_path), (WIDTH, HEIGHT))
        stretch = np.array([WIDTH / entry.width, HEIGHT / entry.height] * 2)
        corners.append(to_continuous(counted_objects(entry)) * stretch + [x, y, x, y])
    return pixels, np.concatenate(corners)


def write_mosaics(voc: Path, split: str, count: int, folder: Path) -> Path:
    """Writes mosaics of the split's first landscape photos to `folder`, as a dataset in COCO's format."""
    photos = [entry for entry in load_roidb(voc, split=split) if not entry.flipped and entry.width > entry.height]
    each = PHOTOS_A_SIDE**2
    folder.mkdir(parents=True, exist_ok=True)
    labels: dict[str, list[Any]] = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "object"}]}
    for number in range(min(count, len(photos) // each)):
        pixels, corners = mosaic(photos[number * each : (number + 1) * each])
        name = f"{number}.jpg"
        cv2.imwrite(str(folder / name), pixels)
        labels["images"].append({"id": number, "file_name": name, "width": pixels.shape[1], "height": len(pixels)})
        for x1, y1, x2, y2 in corners.tolist():
            box = {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            labels["annotations"].append({"id": len(labels["annotations"]) + 1, **box})
    (folder / "annotations.json").write_text(json.dumps(labels))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("split")
    parser.add_argument("--mosaics", type=int, default=10)
    parser.add_argument("--models", nargs="+", default=["default"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = write_mosaics(arguments.voc, arguments.split, arguments.mosaics, Path(name))
        mosaics = load_roidb(folder / "annotations.json")
        for model in arguments.models:
            for tile in (None, TILE):
                found = imdb_proposals(load_model(model), mosaics, TOP, tile=tile)
                figures = evaluate_recall(found, mosaics, [TOP])[TOP]
                recall, average = (100 * (value or 0) for value in (figures["recall"][0], figures["ar"]))
                print(f"{model}, tile {tile}: {figures['objects']} objects, recall {recall:.1f}, AR {average:.1f}")


if __name__ == "__main__":
    main()
