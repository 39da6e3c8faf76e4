"""Turns an image into a graph's input, the way its framework does."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..files.images import original_scale, resize_by, resize_smoothly, subtract_means
from .description import Input


class Geometry(NamedTuple):
    """Each is x, then y."""

    size: tuple[int, int]  # resized, before padding
    padded: tuple[int, int]
    scale: tuple[float, float]


def resized_size(spec: Input, width: int, height: int) -> tuple[int, int]:
    """Width and height under each rule but "factor". The arithmetic is each framework's, as it decides rounding."""
    short, long = min(width, height), max(width, height)
    if spec.resize == "truncate" and not spec.scale:
        side = (
            spec.short_side if long / short * spec.short_side <= spec.max_side else round(spec.max_side * short / long)
        )
        sizes = [int(max(side, 1) * length / short) for length in (width, height)]
        sizes = [min(length, 2 * spec.max_side) for length in sizes]
    else:
        scale = spec.scale or min(spec.short_side / short, spec.max_side / long)
        step = spec.size_multiple if spec.resize == "multiple" else 1
        nudge = 0 if spec.resize == "floor" else 0.5
        sizes = [max(1, int(length * scale / step + nudge)) * step for length in (width, height)]
    return sizes[0], sizes[1]


def scale_needed(spec: Input, width: int, height: int) -> float:
    """How far decoding may shrink the image. Only "multiple" allows it: the other rules copy a framework's pixels."""
    if spec.resize != "multiple":
        return 1
    size = resized_size(spec, width, height)
    return max(size[0] / width, size[1] / height)


def preprocess(image: np.ndarray, spec: Input, size: tuple[int, int], min_side: int) -> tuple[np.ndarray, Geometry]:
    """The input (1, 3, H, W) or (1, H, W, 3). `size` is the image's full width and height, however it was decoded."""

    def normalise(pixels: np.ndarray) -> np.ndarray:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if spec.channels == "rgb" else pixels
        if spec.dtype == "uint8":
            return pixels
        values = subtract_means(pixels, spec.mean)
        if spec.std != (1, 1, 1):
            values.reshape(len(values), -1)[:] /= np.tile(np.array(spec.std, np.float32), values.shape[1])
        return values

    target = resized_size(spec, *size)
    scale = (target[0] / size[0], target[1] / size[1])
    if spec.resize == "factor":
        scale = (spec.scale or original_scale(*size, spec.short_side, spec.max_side),) * 2
        resized = resize_by(normalise(image), scale[0])
    elif spec.resize == "floor":
        resized = cv2.resize(normalise(image), target)
    elif spec.resize == "multiple":
        resized = normalise(resize_smoothly(image, target))
    else:
        resized = normalise(np.asarray(Image.fromarray(image).resize(target, Image.Resampling.BILINEAR)))

    height, width = resized.shape[:2]
    padded_width, padded_height = (max(side + -side % spec.size_multiple, min_side) for side in (width, height))
    if (padded_width, padded_height) != (width, height):
        resized = cv2.copyMakeBorder(resized, 0, padded_height - height, 0, padded_width - width, cv2.BORDER_CONSTANT)
    blob = np.ascontiguousarray(resized if spec.layout == "nhwc" else resized.transpose(2, 0, 1))
    return blob[None], Geometry((width, height), (padded_width, padded_height), scale)
