"""One minibatch. Axes: B images, G objects, D don't-care areas."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from ..config import Config
from ..datasets.entry import Entry
from ..datasets.readers.roidb_pickle import entry_from_record
from ..errors import FrcnnError, ImageError, SettingError
from ..files.images import original_scale, read_image, resize_by, scaled_size, subtract_means
from ..timer import Stages
from .sampling import roi_blobs
from .targets import Normalization, fixed_normalization

Blobs = dict[str, np.ndarray]


def draw_scales(sizes: Sequence[tuple[int, int]], config: Config, rng: np.random.RandomState) -> list[float]:
    """The resize factor for each (width, height): a batch's first random draws."""
    choices = rng.randint(0, len(config.scales), size=len(sizes))
    return [
        original_scale(*size, config.scales[choice], config.max_size)
        * (0.6 + 0.4 * rng.rand() if config.random_downsample else 1)
        for size, choice in zip(sizes, choices, strict=True)
    ]


def data_shape(sizes: Sequence[tuple[int, int]], scales: Sequence[float]) -> tuple[int, int, int, int]:
    """(B, H, W, 3)."""
    widths, heights = zip(*(scaled_size(*size, scale) for size, scale in zip(sizes, scales, strict=True)), strict=True)
    return len(sizes), max(heights), max(widths), 3


def _read(entry: Entry) -> np.ndarray:
    try:
        image = read_image(str(entry.image), entry.ignore_exif)
    except ImageError as error:
        raise ImageError(f"{error}; `frcnn check` finds all such images, and --drop-bad leaves them out") from None
    if entry.width and image.shape[:2] != (entry.height, entry.width):
        raise FrcnnError(
            f"{entry.image} is {image.shape[1]} x {image.shape[0]}, but annotated as {entry.width} x {entry.height}"
        )
    return cv2.flip(image, 1) if entry.flipped else image


def _image_blob(images: Sequence[np.ndarray], scales: Sequence[float], config: Config) -> np.ndarray:
    """(B, H, W, 3), zero-padded at the bottom and right."""
    sizes = [(image.shape[1], image.shape[0]) for image in images]
    data = np.empty(data_shape(sizes, scales), np.float32)
    for slot, image, size, scale in zip(data, images, sizes, scales, strict=True):
        width, height = scaled_size(*size, scale)
        resize_by(subtract_means(image, config.pixel_means), scale, slot[:height, :width])
        slot[height:] = slot[:height, width:] = 0
    return data


def _rpn_blobs(entry: Entry, scale: float, shape: tuple[int, ...]) -> Blobs:
    objects = np.flatnonzero(entry.classes)
    return {
        "gt_boxes": np.column_stack([entry.boxes[objects] * scale, entry.classes[objects]]).astype(np.float32),
        "gt_ishard": entry.hard[objects].astype(np.int32),
        "dontcare_areas": entry.dontcare * np.float32(scale),
        "im_info": np.array([[shape[1], shape[2], scale]], np.float32),
        "im_name": np.array(os.path.basename(str(entry.image))),
    }


def get_minibatch(
    entries: Sequence[Entry | Mapping[str, Any]],
    num_classes: int,
    config: Config,
    rng: np.random.RandomState,
    *,
    layout: str = "nhwc",
    normalization: Normalization | None = None,
    stages: Stages | None = None,
) -> Blobs:
    """The blobs for these entries, or for the originals' dicts. `num_classes` counts the background.

    `normalization` is needed only when the config asks for measured statistics; `Minibatches` supplies it.
    """
    stages = Stages() if stages is None else stages
    batch = [entry if isinstance(entry, Entry) else entry_from_record(entry, Counter()) for entry in entries]
    if layout not in ("nhwc", "nchw"):
        raise SettingError(f"the layout is nhwc or nchw, not {layout!r}")
    if not batch or (config.has_rpn and len(batch) > 1):
        raise SettingError(
            f"{'RPN mode takes one image' if config.has_rpn else 'a batch needs images'}, not {len(batch)}"
        )
    if (highest := max(int(entry.classes.max(initial=0)) for entry in batch)) >= num_classes:
        raise SettingError(f"num_classes is {num_classes}, but an entry has class {highest}; the background counts too")

    images = [_read(entry) for entry in batch]
    stages.finish("read")
    scales = draw_scales([(image.shape[1], image.shape[0]) for image in images], config, rng)
    data = _image_blob(images, scales, config)
    blobs = {"data": data if layout == "nhwc" else np.ascontiguousarray(data.transpose(0, 3, 1, 2))}
    stages.finish("resize")
    if config.has_rpn:
        blobs |= _rpn_blobs(batch[0], scales[0], data.shape)
    else:
        normalization = normalization or fixed_normalization(num_classes, config)
        if normalization is None:
            raise SettingError("measured target statistics need the whole roidb; pass Minibatches(...).normalization")
        blobs |= roi_blobs(batch, scales, config, normalization, rng)
    stages.finish("boxes")
    return blobs
