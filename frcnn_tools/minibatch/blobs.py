"""One minibatch. Axes: B images, G objects, D don't-care areas."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from ..config import Config, ConfigLike, as_config
from ..datasets.entry import Entry
from ..datasets.readers.roidb_pickle import entry_from_record
from ..errors import FrcnnError, ImageError, SettingError
from ..files.images import original_scale, read_image, resize_by, scaled_size, subtract_means
from ..timer import Stages
from .anchor_grid import single_grid
from .anchor_targets import anchor_target_blobs
from .sampling import roi_blobs
from .storage import Blobs, Dtype, Layout
from .targets import Normalization, fixed_normalization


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
        image = read_image(entry.image_path, entry.ignore_exif)
    except ImageError as error:
        raise ImageError(f"{error}; `frcnn check` finds all such images, and --drop-bad leaves them out") from None
    if entry.width and image.shape[:2] != (entry.height, entry.width):
        raise FrcnnError(
            f"{entry.image} is {image.shape[1]} x {image.shape[0]}, but annotated as {entry.width} x {entry.height}"
        )
    return cv2.flip(image, 1) if entry.flipped else image


def _image_blobs(images: Sequence[np.ndarray], scales: Sequence[float], config: Config, dtype: Dtype) -> Blobs:
    """`data` (B, H, W, 3), padded at the bottom and right, and `im_info` (B, 3)."""
    sizes = [(image.shape[1], image.shape[0]) for image in images]
    keeps_means = dtype is Dtype.UINT8
    data = np.empty(data_shape(sizes, scales), np.uint8 if keeps_means else np.float32)
    info = []
    for slot, image, size, scale in zip(data, images, sizes, scales, strict=True):
        width, height = scaled_size(*size, scale)
        resize_by(image if keeps_means else subtract_means(image, config.pixel_means), scale, slot[:height, :width])
        if (height, width) != slot.shape[:2]:
            # Either way, the padding is as near to zero as can be once the means are off.
            color = np.clip(np.round(config.pixel_means), 0, 255) if keeps_means else np.zeros(3)
            row = np.tile(color.astype(data.dtype), (slot.shape[1], 1))
            slot[height:], slot[:height, width:] = row, row[width:]
        info.append((height, width, scale))
    return {"data": data.astype(dtype.value, copy=False), "im_info": np.array(info, np.float32)}


def _ground_truth_blobs(entry: Entry, scale: float) -> Blobs:
    objects = np.flatnonzero(entry.classes)
    return {
        "gt_boxes": np.column_stack([entry.boxes[objects] * scale, entry.classes[objects]]).astype(np.float32),
        "gt_ishard": entry.hard[objects].astype(np.int32),
        "dontcare_areas": entry.dontcare * np.float32(scale),
        "im_name": np.array(os.path.basename(entry.image_path)),
    }


def as_entries(entries: Iterable[Entry | Mapping[str, Any]]) -> list[Entry]:
    """Takes the originals' dicts too."""
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise SettingError(f"expected a roidb, as load_roidb gives, or a list of entries, not {type(entries).__name__}")
    converted = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, Entry | Mapping):
            raise FrcnnError(f"entry {index} is of type {type(entry).__name__}, and not an Entry or a roidb's dict")
        try:
            converted.append(entry if isinstance(entry, Entry) else entry_from_record(entry, Counter()))
        except KeyError as error:
            raise FrcnnError(f"entry {index} has no {error}") from None
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise FrcnnError(f"entry {index}: {error}") from None
    return converted


def validate_anchor_targets(config: Config) -> None:
    if not config.has_rpn:
        raise SettingError("--anchor-targets is for RPN mode, and RoI mode has no anchors; use --mode rpn")
    single_grid(config)


def get_minibatch(
    entries: Sequence[Entry | Mapping[str, Any]],
    num_classes: int,
    config: ConfigLike,
    rng: np.random.RandomState,
    *,
    layout: Layout | str = Layout.NHWC,
    dtype: Dtype | str = Dtype.FLOAT32,
    anchor_targets: bool = False,
    normalization: Normalization | None = None,
    stages: Stages | None = None,
) -> Blobs:
    """The blobs for these entries, or for the originals' dicts. `num_classes` counts the background.

    `normalization` is needed only when the config asks for measured statistics; `Minibatches` supplies it.
    """
    stages = Stages() if stages is None else stages
    batch, config, layout, dtype = as_entries(entries), as_config(config), Layout(layout), Dtype(dtype)
    if not isinstance(rng, np.random.RandomState) and rng is not np.random:
        raise SettingError(f"rng is a np.random.RandomState, such as RandomState(3), not {type(rng).__name__}")
    if not batch:
        raise SettingError("a batch needs images, not 0")
    if config.has_rpn and len(batch) > 1:
        raise SettingError(f"RPN mode takes one image, not {len(batch)}")
    highest = max(int(entry.classes.max(initial=0)) for entry in batch)
    if not isinstance(num_classes, int | np.integer) or highest >= num_classes:
        raise SettingError(
            f"num_classes is {num_classes!r}, but an entry has class {highest}; the background counts too"
        )
    if anchor_targets:
        validate_anchor_targets(config)

    images = [_read(entry) for entry in batch]
    stages.finish("read")
    scales = draw_scales([(image.shape[1], image.shape[0]) for image in images], config, rng)
    blobs = _image_blobs(images, scales, config, dtype)
    blobs["data"] = layout.arrange(blobs["data"])
    stages.finish("resize")
    if config.has_rpn:
        blobs |= _ground_truth_blobs(batch[0], scales[0])
    else:
        normalization = normalization or fixed_normalization(num_classes, config)
        if normalization is None:
            raise SettingError("measured target statistics need the whole roidb; pass Minibatches(...).normalization")
        blobs |= roi_blobs(batch, scales, config, normalization, rng)
    stages.finish("boxes")
    if anchor_targets:
        blobs |= {name: layout.arrange(blob) for name, blob in anchor_target_blobs(blobs, config, rng).items()}
        stages.finish("anchors")
    return blobs
