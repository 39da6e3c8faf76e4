"""Random views of the training images, in batches of one shape."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from frcnn_tools import read_image

from .detr import MEAN_BGR


class Sample(NamedTuple):
    path: str
    landscape: bool
    objects: np.ndarray  # (G, 5): continuous corners, then how far the box is trusted, from 0 to 1


def random_view(sample: Sample, size: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, Tensor]:
    """A cropped or shrunken, perhaps mirrored, image of `size` (width, height), and the objects still in it."""
    image = read_image(sample.path)
    whole, canvas = np.array(image.shape[1::-1]), np.array(size)
    zoom = 1.0 if rng.random() < 0.3 else np.exp(rng.uniform(-0.35, 0.5) + rng.uniform(-0.1, 0.1, 2))
    scale = canvas / whole * zoom
    shift = rng.random(2) * (canvas - whole * scale)
    centre_shift = shift + (scale - 1) / 2
    matrix = np.array([[scale[0], 0, centre_shift[0]], [0, scale[1], centre_shift[1]]])
    if rng.random() < 0.5:
        tint = rng.uniform(0.7, 1.3) * rng.uniform(0.92, 1.08, (3, 1))
        saturation = rng.uniform(0.4, 1.4)
        image = cv2.transform(image, tint * (saturation * np.eye(3) + (1 - saturation) / 3))
    view = cv2.warpAffine(image, matrix, size, borderValue=MEAN_BGR)

    moved = sample.objects[:, :4] * np.tile(scale, 2) + np.tile(shift, 2)
    boxes = moved.clip(0, np.tile(canvas, 2))
    sides = boxes[:, 2:] - boxes[:, :2]
    visible = (sides.min(1) > 3) & (sides.prod(1) > 0.15 * (moved[:, 2:] - moved[:, :2]).prod(1))
    if rng.random() < 0.5:
        view = view[:, ::-1]
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    return view, torch.from_numpy(np.c_[boxes, sample.objects[:, 4]][visible]).float()


def epoch_batches(
    samples: list[Sample], batch_size: int, short_side: int, epoch: int
) -> Iterator[tuple[Tensor, list[Tensor]]]:
    """Images (B, H, W, 3) and each one's objects (G, 5)."""
    rng = np.random.default_rng(epoch)
    waiting: dict[bool, list[Sample]] = {True: [], False: []}
    for index in rng.permutation(len(samples)):
        sample = samples[index]
        group = waiting[sample.landscape]
        group.append(sample)
        if len(group) == batch_size:
            long_side = 32 * round(short_side * rng.uniform(1.28, 1.5) / 32)
            size = (long_side, short_side) if sample.landscape else (short_side, long_side)
            views, objects = zip(*(random_view(member, size, rng) for member in group), strict=True)
            yield torch.from_numpy(np.stack(views)), list(objects)
            group.clear()
