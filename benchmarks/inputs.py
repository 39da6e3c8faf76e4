"""Makes the benchmarks' inputs. Each runs in its own process: a child's peak memory starts at its parent's."""

import json
import os
import pickle
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from frcnn_tools import Proposals, load_roidb, write_proposals


def _random_boxes(rng: np.random.Generator, count: int, width: int, height: int) -> np.ndarray:
    corners = np.sort(rng.random((count, 2, 2)), 1) * [width - 1, height - 1]
    return np.asarray(corners.reshape(-1, 4), np.float32)


def random_proposals(roidb: str, count: str, output: str) -> None:
    rng = np.random.default_rng(0)
    lists = [_random_boxes(rng, int(count), entry.width, entry.height) for entry in load_roidb(roidb)]
    Path(output).write_bytes(pickle.dumps(lists))


def confident_proposals(folder: str, output: str) -> None:
    """300 boxes an image, of which three score over 0.3."""
    rng, roidb, scores = np.random.default_rng(0), load_roidb(folder), 0.99 / np.arange(1, 301, dtype=np.float32)
    proposals = (Proposals(_random_boxes(rng, len(scores), entry.width, entry.height), scores) for entry in roidb)
    write_proposals(proposals, output, images=roidb)


def detectron_proposals(images: str, count: str, output: str) -> None:
    """For the dataset of `coco_sized`."""
    rng, ids = np.random.default_rng(0), list(range(int(images)))
    boxes = [_random_boxes(rng, int(count), 300, 300) for _ in ids]
    scores = [np.sort(rng.random(int(count), np.float32))[::-1].copy() for _ in ids]
    Path(output).write_bytes(pickle.dumps({"boxes": boxes, "scores": scores, "ids": ids}))


def coco_truth(path: str, output: str) -> None:
    roidb = load_roidb(path)
    objects = [(entry.id, box) for entry in roidb for box in entry.boxes[~entry.hard].tolist()]
    annotations = [
        {
            "id": number,
            "image_id": image,
            "category_id": 1,
            "iscrowd": 0,
            "area": (x2 - x1 + 1) * (y2 - y1 + 1),
            "bbox": [x1, y1, x2 - x1 + 1, y2 - y1 + 1],
        }
        for number, (image, (x1, y1, x2, y2)) in enumerate(objects, 1)
    ]
    images = [{"id": entry.id} for entry in roidb]
    Path(output).write_text(
        json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": [{"id": 1}]})
    )


def large_photos(listing: str, kind: str, folder: str, output: str) -> None:
    """4000 x 3000, with enough sensor noise to weigh what a phone's JPEG does: about 3 MB. `output` lists them."""
    os.makedirs(folder, exist_ok=True)
    grain = 4 * np.random.default_rng(0).standard_normal((3000, 4000, 1), np.float32)
    options = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_PROGRESSIVE, int(kind == "progressive")]
    originals = Path(listing).read_text().splitlines()
    made = [f"{folder}/{index}.jpg" for index in range(len(originals))]
    for index, path in enumerate(originals):
        if os.path.exists(made[index]):
            continue
        if index < 10:
            photo = cv2.resize(np.asarray(cv2.imread(path)), (4000, 3000), interpolation=cv2.INTER_CUBIC) + grain
            cv2.imwrite(made[index], photo.clip(0, 255).astype(np.uint8), options)
        else:
            os.link(made[index % 10], made[index])
    Path(output).write_text("\n".join(made))


def many_shapes(photo: str, count: str, folder: str) -> None:
    os.makedirs(folder)
    image = np.asarray(cv2.imread(photo))
    for index, size in enumerate(np.random.default_rng(0).integers(100, 1200, (int(count), 2)).tolist()):
        cv2.imwrite(f"{folder}/{index}.jpg", cv2.resize(image, size))


def _links(photo: str, names: list[str], folder: str) -> None:
    os.makedirs(folder)
    for index, name in enumerate(names):
        # File systems limit the links to one file.
        if index % 1000:
            os.link(f"{folder}/{names[index - index % 1000]}", f"{folder}/{name}")
        else:
            shutil.copyfile(photo, f"{folder}/{name}")


def many_paths(photo: str, count: str, folder: str) -> None:
    """A thousand to a folder, with names as long as cameras give, and a list of them all in FOLDER.txt."""
    names = [f"IMG_20240101_{index:06d}_a1b2c3d4e5f6.jpg" for index in range(1000)]
    parts = [f"{folder}/collection-part-{index:04d}" for index in range(int(count) // len(names))]
    _links(photo, names, parts[0])
    for part in parts[1:]:
        os.symlink(parts[0], part)
    Path(f"{folder}.txt").write_text("".join(f"{part}/{name}\n" for part in parts for name in names))


def _write_xml(annotations: list[dict[str, Any]], width: int, height: int, folder: str) -> None:
    objects = defaultdict(list)
    for item in annotations:
        x, y, w, h = map(round, item["bbox"])
        box = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax>"
        objects[item["image_id"]].append(f"<object><name>{item['category_id']}</name><bndbox>{box}</bndbox></object>")
    os.makedirs(folder)
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    for image, parts in objects.items():
        Path(folder, f"{image}.xml").write_text(f"<annotation>{size}{''.join(parts)}</annotation>")


def coco_sized(photo: str, count: str, folder: str, xml_folder: str = "") -> None:
    """With COCO's 7.3 boxes an image: in train.json, with polygons, and as VOC XML if there is a folder for it."""
    images, objects = int(count), round(7.29 * int(count))
    _links(photo, [f"{index}.jpg" for index in range(images)], f"{folder}/images")
    height, width = np.asarray(cv2.imread(photo)).shape[:2]
    rng = np.random.default_rng(0)
    polygon = [rng.uniform(0, 300, 48).round(2).tolist()]
    boxes, owners = (
        rng.uniform(1, min(width, height) / 2, (objects, 4)).round(2).tolist(),
        rng.integers(0, images, objects).tolist(),
    )
    content: dict[str, Any] = {
        "images": [
            {"id": index, "file_name": f"{index}.jpg", "width": width, "height": height} for index in range(images)
        ],
        "categories": [{"id": index, "name": f"class {index}"} for index in range(80)],
        "annotations": [
            {
                "segmentation": polygon,
                "area": box[2] * box[3],
                "iscrowd": 0,
                "image_id": owner,
                "bbox": box,
                "category_id": owner % 80,
                "id": number,
            }
            for number, (box, owner) in enumerate(zip(boxes, owners, strict=True))
        ],
    }
    Path(folder, "train.json").write_bytes(msgspec.json.encode(content))
    if xml_folder:
        _write_xml(content["annotations"], width, height, xml_folder)


def random_networks(folder: str) -> None:
    """The paper's VGG16 RPN and a torchvision checkpoint. Random weights cost what trained ones do."""
    import onnx
    import torch
    import torchvision
    from torchvision.models.detection.rpn import RPNHead

    from frcnn_tools.rpn.convert.torch_export import export_module

    from .torch_peers import detector

    class Vgg(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body, self.head = torchvision.models.vgg16().features[:-1], RPNHead(512, 9)

        def forward(self, image: torch.Tensor) -> object:
            return self.head([self.body(image)])

    onnx.save(export_module(Vgg(), torch.zeros(1, 3, 64, 64), (2, 3)), f"{folder}/vgg16.onnx")
    torch.save(detector("fasterrcnn_resnet50_fpn").state_dict(), f"{folder}/resnet50.pth")
