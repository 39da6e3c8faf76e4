"""Makes the benchmarks' inputs. Each runs in its own process: a child's peak memory starts at its parent's."""

import json
import os
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np

from frcnn_tools import load_roidb


def random_proposals(voc: str, split: str, count: str, output: str) -> None:
    rng, lists = np.random.default_rng(0), []
    for entry in load_roidb(voc, split=split):
        corners = np.sort(rng.random((int(count), 2, 2)), 1) * [entry.width - 1, entry.height - 1]
        lists.append(corners.reshape(-1, 4).astype(np.float32))
    Path(output).write_bytes(pickle.dumps(lists))


def coco_truth(voc: str, split: str, output: str) -> None:
    roidb = load_roidb(voc, split=split)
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


def large_photos(listing: str, count: str, folder: str) -> None:
    """4000 x 3000, with enough sensor noise to weigh what a phone's JPEG does: about 3 MB."""
    os.makedirs(folder)
    grain = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1)).astype(np.float32)
    for index, path in enumerate(Path(listing).read_text().splitlines()[: int(count)]):
        if index < 10:
            photo = cv2.resize(np.asarray(cv2.imread(path)), (4000, 3000), interpolation=cv2.INTER_CUBIC) + grain
            cv2.imwrite(f"{folder}/{index}.jpg", photo.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 92])
        else:
            os.link(f"{folder}/{index % 10}.jpg", f"{folder}/{index}.jpg")


def many_shapes(photo: str, count: str, folder: str) -> None:
    os.makedirs(folder)
    image = np.asarray(cv2.imread(photo))
    for index, size in enumerate(np.random.default_rng(0).integers(100, 1200, (int(count), 2)).tolist()):
        cv2.imwrite(f"{folder}/{index}.jpg", cv2.resize(image, size))


def _links(photo: str, count: int, folder: str) -> None:
    os.makedirs(folder)
    for index in range(count):
        # File systems limit the links to one file.
        if index % 1000:
            os.link(f"{folder}/{index - index % 1000}.jpg", f"{folder}/{index}.jpg")
        else:
            shutil.copyfile(photo, f"{folder}/{index}.jpg")


def million_paths(photo: str, folder: str) -> None:
    _links(photo, 1000, f"{folder}/0")
    for index in range(1, 1000):
        os.symlink("0", f"{folder}/{index}")


def coco_sized(photo: str, folder: str) -> None:
    """118,000 images and 860,000 boxes, with polygons."""
    _links(photo, 118_000, f"{folder}/images")
    height, width = np.asarray(cv2.imread(photo)).shape[:2]
    rng = np.random.default_rng(0)
    polygon = [rng.uniform(0, 300, 48).round(2).tolist()]
    boxes, owners = (
        rng.uniform(1, min(width, height) / 2, (860_000, 4)).round(2).tolist(),
        rng.integers(0, 118_000, 860_000).tolist(),
    )
    content = {
        "images": [
            {"id": index, "file_name": f"{index}.jpg", "width": width, "height": height} for index in range(118_000)
        ],
        "categories": [{"id": index, "name": f"class {index}"} for index in range(80)],
        "annotations": [
            {"segmentation": polygon, "image_id": owner, "bbox": box, "category_id": owner % 80, "iscrowd": 0}
            for box, owner in zip(boxes, owners, strict=True)
        ],
    }
    Path(folder, "train.json").write_text(json.dumps(content))


def random_networks(folder: str) -> None:
    """The paper's VGG16 RPN and a torchvision checkpoint. Random weights cost what trained ones do."""
    import onnx
    import torch
    import torchvision
    from torchvision.models.detection.rpn import RPNHead

    from frcnn_tools.graphs.torch_export import export_module

    from .torch_peers import detector

    class Vgg(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body, self.head = torchvision.models.vgg16().features[:-1], RPNHead(512, 9)

        def forward(self, image: torch.Tensor) -> object:
            return self.head([self.body(image)])

    onnx.save(export_module(Vgg(), torch.zeros(1, 3, 64, 64), (2, 3)), f"{folder}/vgg16.onnx")
    torch.save(detector("fasterrcnn_resnet50_fpn").state_dict(), f"{folder}/resnet50.pth")
