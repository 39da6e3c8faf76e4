"""Runs propose, minibatch and visualize on scikit-image's freely licensed sample photos, in ./demo."""

import json
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg", "camera.png")
FOLDER = Path("demo")


def frcnn(*arguments: str) -> None:
    print("\n$ frcnn", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "frcnn_cli", *arguments], cwd=FOLDER, check=True)


def label_with_proposals() -> None:
    """The photos have no annotations, so each one's best proposal stands in: these boxes are model-labelled."""
    images, annotations = [], []
    for line in map(json.loads, (FOLDER / "proposals.jsonl").read_text().splitlines()):
        x1, y1, x2, y2 = line["boxes"][0]
        images.append({"id": line["id"], "file_name": line["image"], "width": line["width"], "height": line["height"]})
        annotations.append({"image_id": line["id"], "category_id": 1, "bbox": [x1, y1, x2 - x1 + 1, y2 - y1 + 1]})
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "object"}]}
    (FOLDER / "model-labelled.json").write_text(json.dumps(content))


def main() -> None:
    (FOLDER / "images").mkdir(parents=True, exist_ok=True)
    for name in PHOTOS:
        shutil.copyfile(str(resources.files("skimage") / "data" / name), FOLDER / "images" / name)
    frcnn("propose", "images/", "--force")
    label_with_proposals()
    frcnn("roidb", "model-labelled.json", "--force")
    frcnn("minibatch", "roidb.pkl", "--force")
    frcnn("visualize")
    print(f"\nOpen {(FOLDER / 'visualizations/index.html').absolute().as_uri()}")


if __name__ == "__main__":
    main()
