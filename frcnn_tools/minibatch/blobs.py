"""One minibatch. Axes: B images, G objects, D don't-care areas."""

import os
from collections.abc import Sequence

import cv2
import numpy as np

from ..boxes import validated_boxes
from ..config import Config, ConfigLike, as_config
from ..datasets.entry import Entry
from ..errors import FrcnnError, ImageError, SettingError
from ..files.images import original_scale, read_image, resize_by, scaled_size, subtract_means
from ..timer import Stages
from .anchor_targets import anchor_target_blobs
from .arguments import Roidb, as_entries, class_count, validate_anchor_targets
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


def build_blobs(
    entries: Sequence[Entry],
    config: Config,
    rng: np.random.RandomState,
    *,
    normalization: Normalization,
    layout: Layout,
    dtype: Dtype,
    anchor_targets: bool,
    stages: Stages,
) -> Blobs:
    """`get_minibatch`, for arguments that have been validated."""
    images = [_read(entry) for entry in entries]
    stages.finish("read")
    scales = draw_scales([(image.shape[1], image.shape[0]) for image in images], config, rng)
    blobs = _image_blobs(images, scales, config, dtype)
    blobs["data"] = layout.arrange(blobs["data"])
    stages.finish("resize")
    if config.has_rpn:
        blobs |= _ground_truth_blobs(entries[0], scales[0])
    else:
        blobs |= roi_blobs(entries, scales, config, normalization, rng)
    stages.finish("boxes")
    if anchor_targets:
        blobs |= {name: layout.arrange(blob) for name, blob in anchor_target_blobs(blobs, config, rng).items()}
        stages.finish("anchors")
    return blobs


def get_minibatch(
    entries: Roidb,
    num_classes: int,
    config: ConfigLike,
    rng: np.random.RandomState,
    *,
    layout: Layout | str = Layout.NHWC,
    dtype: Dtype | str = Dtype.FLOAT32,
    anchor_targets: bool = False,
    normalization: Normalization | None = None,
) -> Blobs:
    """The blobs for these entries, or for the originals' dicts. `num_classes` counts the background.

    `normalization` is needed only when the config asks for measured statistics; `Minibatches` supplies it.
    """
    batch, config = as_entries(entries), as_config(config)
    if not isinstance(rng, np.random.RandomState) and rng is not np.random:
        raise SettingError(f"rng is a np.random.RandomState, such as RandomState(3), not {type(rng).__name__}")
    if not batch:
        raise SettingError("a batch needs images, not 0")
    if config.has_rpn and len(batch) > 1:
        raise SettingError(f"RPN mode takes one image, not {len(batch)}")
    for index, entry in enumerate(batch):
        validated_boxes(entry.boxes, f"entry {index}")
        validated_boxes(entry.dontcare, f"entry {index}", "don't-care area")
    num_classes = class_count(batch, num_classes)
    if anchor_targets:
        validate_anchor_targets(config)
    if normalization is None:
        # RPN blobs have no use for it.
        normalization = fixed_normalization(num_classes, Config() if config.has_rpn else config)
        if normalization is None:
            raise SettingError("measured target statistics need the whole roidb; pass Minibatches(...).normalization")
    if not isinstance(normalization, Normalization) or len(normalization.means) != num_classes:
        raise SettingError(f"normalization is that of Minibatches(...) for a roidb of {num_classes} classes")
    return build_blobs(
        batch,
        config,
        rng,
        normalization=normalization,
        layout=Layout(layout),
        dtype=Dtype(dtype),
        anchor_targets=anchor_targets,
        stages=Stages(),
    )
