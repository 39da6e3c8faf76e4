"""`frcnn model quantize`: writes an int8 model, and measures what its proposals gain and lose."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..boxes import best_match
from ..config import ConfigLike
from ..datasets.entry import DatasetOptions
from ..errors import SettingError
from ..files.outputs import check_output, new_file
from ..files.paths import StrPath
from ..rpn.convert.onnx_files import verified
from ..rpn.convert.quantize import quantize_model
from ..rpn.net import Net, load_model
from ..rpn.proposer import DEFAULT_TOP
from ..timer import Stages
from .generate import propose_image
from .sources import Survey, find_sources

COMPARED_TOP = 100
COMPARED_IOU = 0.7
_COMPARED_IMAGES = 10


class Comparison(NamedTuple):
    float_seconds: float  # in the network, for each image
    int8_seconds: float
    agreement: float  # the share of the float model's best COMPARED_TOP boxes that int8 finds at COMPARED_IOU
    mean_iou: float


class Quantized(NamedTuple):
    path: Path
    float_bytes: int
    int8_bytes: int
    calibration: list[str]  # the images that set the ranges
    compared: list[str]  # others, if there are any
    comparison: Comparison


def _compare(original: Net, quantized: Net, images: Sequence[str]) -> Comparison:
    seconds, overlaps = [], []
    for path in images:
        wanted = propose_image(original, path, COMPARED_TOP, False, float_stages := Stages())
        found = propose_image(quantized, path, DEFAULT_TOP, False, int8_stages := Stages())
        seconds.append([float_stages["network"], int8_stages["network"]])
        overlaps.append(best_match(wanted.boxes, found.boxes)[0])
    best = np.concatenate(overlaps) if sum(map(len, overlaps)) else np.ones(1)
    float_seconds, int8_seconds = np.median(seconds, 0).tolist()
    return Comparison(float_seconds, int8_seconds, float((best >= COMPARED_IOU).mean()), float(best.mean()))


def write_int8_model(
    model: StrPath,
    images: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    count: int = 32,
    preset: str | None = None,
    config: ConfigLike = None,
    force: bool = False,
) -> Quantized:
    """Calibrates on at most `count` of `images`: a folder, a dataset, a list file, or paths."""
    if count < 1:
        raise SettingError(f"count must be at least 1, not {count}")
    arguments = [images] if isinstance(images, str | os.PathLike) else list(images)
    survey = Survey()
    found = [source.image for source in find_sources(arguments, DatasetOptions(), survey)]
    original = load_model(model, preset, config)
    inputs = [original.path, *arguments, *found, *chain(*survey.files_read)]
    path = check_output(output, force, inputs)
    calibration = found[:: math.ceil(len(found) / count)]
    compared = (sorted(set(found) - set(calibration)) or calibration)[:_COMPARED_IMAGES]
    with verified(quantize_model(original, calibration), original.path) as net, new_file(output, force, inputs) as file:
        comparison = _compare(original, net, compared)
        file.write(net.path.read_bytes())
    return Quantized(path, original.path.stat().st_size, path.stat().st_size, calibration, compared, comparison)
