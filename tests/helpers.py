"""Builders of small inputs, shared by the tests."""

import json
import pickle
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
from click.testing import CliRunner
from PIL import Image

from frcnn_cli.main import frcnn

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "frcnn_cli"]


def run(*arguments, status=0):
    """Runs the CLI in this process. A traceback, or another exit status, fails the test."""
    result = CliRunner().invoke(frcnn, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def bounds(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return [x, y, x + width, y + height]


def noise(width, height, seed=0):
    """Smooth enough that resizing it two ways gives nearly the same pixels."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def write_image(path, width=200, height=100, seed=0, orientation=None, format=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(noise(width, height, seed)[..., ::-1]).save(path, format, **({"exif": exif} if orientation else {}))
    return path


def write_text(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_xml(path, objects, size=(200, 100), filename=None):
    """Each object is a name, four 1-based corners and, optionally, `difficult`."""
    parts = [f"<filename>{filename}</filename>"] if filename else []
    parts.append(f"<size><width>{size[0]}</width><height>{size[1]}</height></size>")
    for name, x1, y1, x2, y2, *difficult in objects:
        flag = f"<difficult>{difficult[0]}</difficult>" if difficult else ""
        box = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        parts.append(f"<object><name>{name}</name>{flag}<bndbox>{box}</bndbox></object>")
    return write_text(path, f"<annotation>{''.join(parts)}</annotation>")


def labelled_folder(folder, images, size=(200, 100)):
    """labelImg's layout, from {stem: objects}."""
    for seed, (stem, objects) in enumerate(images.items()):
        write_image(f"{folder}/{stem}.jpg", *size, seed)
        write_xml(f"{folder}/{stem}.xml", objects, size)
    return Path(folder)


def write_lines(path, lines):
    return write_text(path, "".join(json.dumps(line) + "\n" for line in lines))


def read_lines(path="proposals.jsonl"):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def proposal_line(stem, boxes, scores=None, folder="data", size=(200, 100)):
    scores = scores or [0.9 - 0.1 * rank for rank in range(len(boxes))]
    return {
        "image": f"{folder}/{stem}.jpg",
        "id": stem,
        "width": size[0],
        "height": size[1],
        "boxes": boxes,
        "scores": scores,
    }


def write_pickle(path, value, protocol=4):
    Path(path).write_bytes(pickle.dumps(value, protocol))
    return path


def read_pickle(path):
    return pickle.loads(Path(path).read_bytes())


def folder_bytes(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def save_graph(path, text, **weights):
    """An ONNX file from its text form."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]>\n{text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, path)
    return path


def matched_share(wanted, found, tolerance):
    """The share of `wanted` boxes that `found` has, to within `tolerance` on every coordinate."""
    return (np.abs(np.array(wanted)[:, None] - np.array(found)[None]).max(2).min(1) <= tolerance).mean()
