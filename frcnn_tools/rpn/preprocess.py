"""Turns an image into a graph's input, the way its framework does."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..files.images import original_scale, resize_by, resize_smoothly, subtract_means
from .description import Input

_LETTERBOX_GREY = (114, 114, 114)


class Geometry(NamedTuple):
    """Each is x, then y."""

    size: tuple[int, int]  # resized, before padding
    padded: tuple[int, int]
    scale: tuple[float, float]
    offset: tuple[int, int] = (0, 0)  # the padding before the image


def _detr_size(spec: Input, width: int, height: int) -> list[int]:
    short, long = sorted((width, height))
    side = spec.short_side if long / short * spec.short_side <= spec.max_side else spec.max_side * short / long
    sides = [short, long] if round(side) == short else [round(side), int(side * long / short)]
    return sides if width < height else sides[::-1]


def resized_size(spec: Input, width: int, height: int) -> tuple[int, int]:
    """Width and height before padding. The arithmetic is each framework's, as it decides rounding."""
    short, long = sorted((width, height))
    scale = spec.scale or min(spec.short_side / short, spec.max_side / long)
    if spec.resize == "letterbox":
        scale = min(spec.fixed_size[0] / width, spec.fixed_size[1] / height) if spec.fixed_size else scale
        sizes = [round(length * scale) for length in (width, height)]
    elif spec.fixed_size or spec.resize == "stretch":
        sizes = list(spec.fixed_size or (spec.short_side, spec.short_side))
    elif spec.resize == "detr":
        sizes = _detr_size(spec, width, height)
    elif spec.resize == "truncate":
        side = (
            spec.short_side if long / short * spec.short_side <= spec.max_side else round(spec.max_side * short / long)
        )
        sizes = [min(int(max(side, 1) * length / short), 2 * spec.max_side) for length in (width, height)]
    else:
        step = spec.size_multiple if spec.resize == "multiple" else 1
        nudge = 0 if spec.resize == "floor" else 0.5
        sizes = [max(1, int(length * scale / step + nudge)) * step for length in (width, height)]
    return max(sizes[0], 1), max(sizes[1], 1)


def scale_needed(spec: Input, width: int, height: int) -> float:
    """How far decoding may shrink the image. Only "multiple" allows it: the other rules copy a framework's pixels."""
    if spec.resize != "multiple":
        return 1
    size = resized_size(spec, width, height)
    return max(size[0] / width, size[1] / height)


def _normalise(pixels: np.ndarray, spec: Input) -> np.ndarray:
    pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if spec.channels == "rgb" else pixels
    if spec.dtype == "uint8":
        return pixels
    values = subtract_means(pixels, spec.mean)
    if spec.std != (1, 1, 1):
        values.reshape(len(values), -1)[:] /= np.tile(np.array(spec.std, np.float32), values.shape[1])
    return values


def _padded_size(spec: Input, size: tuple[int, int], min_side: int) -> tuple[int, int]:
    width, height = spec.fixed_size or (max(side + -side % spec.size_multiple, min_side) for side in size)
    return width, height


def _pad(pixels: np.ndarray, geometry: Geometry, colour: tuple[int, int, int] = (0, 0, 0)) -> np.ndarray:
    if geometry.padded == geometry.size:
        return pixels
    left, top = geometry.offset
    right, bottom = (geometry.padded[axis] - geometry.size[axis] - geometry.offset[axis] for axis in (0, 1))
    return cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour)


def preprocess(image: np.ndarray, spec: Input, size: tuple[int, int], min_side: int) -> tuple[np.ndarray, Geometry]:
    """The input (1, 3, H, W) or (1, H, W, 3). `size` is the image's full width and height, however it was decoded."""
    target = resized_size(spec, *size)
    scale = (target[0] / size[0], target[1] / size[1])
    if spec.resize == "factor" and not spec.scale:
        scale = (original_scale(*size, spec.short_side, spec.max_side),) * 2
        resized = resize_by(_normalise(image, spec), scale[0])
        target = (resized.shape[1], resized.shape[0])
    elif spec.resize in ("factor", "floor"):
        resized = cv2.resize(_normalise(image, spec), target)
    elif spec.resize == "multiple":
        resized = _normalise(resize_smoothly(image, target), spec)
    elif spec.resize == "letterbox":
        resized = cv2.resize(image, target)
    else:
        resized = _normalise(np.asarray(Image.fromarray(image).resize(target, Image.Resampling.BILINEAR)), spec)

    padded = _padded_size(spec, target, min_side)
    if spec.resize == "letterbox":
        geometry = Geometry(target, padded, scale, ((padded[0] - target[0]) // 2, (padded[1] - target[1]) // 2))
        pixels = _normalise(_pad(resized, geometry, _LETTERBOX_GREY), spec)
    else:
        geometry = Geometry(target, padded, scale)
        pixels = _pad(resized, geometry)
    return np.ascontiguousarray(pixels if spec.layout == "nhwc" else pixels.transpose(2, 0, 1))[None], geometry
