"""Model-labelled boxes from DETR, so that objects outside VOC's twenty classes are not taught as background."""

import numpy as np
import torch
from torch import Tensor

from .detr import MEAN_BGR, Decoder, Trunk
from .losses import overlaps

SHORT_SIDE = 480
MIN_PROBABILITY = 0.5
TRUST = 0.8


def as_input(pixels: np.ndarray) -> Tensor:
    """(1, H, W, 3) uint8 BGR to what the trunk takes."""
    return (torch.from_numpy(pixels).float() - torch.tensor(MEAN_BGR)).permute(0, 3, 1, 2)


def detect(trunk: Trunk, decoder: Decoder, pixels: np.ndarray, size: tuple[int, int]) -> Tensor:
    """(100, 5): corners in an image of `size` (width, height), then the probability of an object."""
    with torch.autocast("cpu", torch.bfloat16):
        _, boxes, logits = decoder(trunk(as_input(pixels))[-1])
    return torch.cat([boxes[0] * torch.tensor(size * 2), logits[0, :, None].sigmoid()], 1)


def merge_labels(annotated: np.ndarray, detections: Tensor) -> np.ndarray:
    """Objects (G, 5) with their trust: the `annotated` corners, then confident detections of anything else."""
    objects = torch.cat([torch.from_numpy(annotated).float(), torch.ones(len(annotated), 1)], 1)
    for detection in detections[detections[:, 4].argsort(descending=True)]:
        if detection[4] >= MIN_PROBABILITY and not (overlaps(objects[:, :4], detection[:4])[0] > 0.45).any():
            objects = torch.cat([objects, (detection * torch.tensor([1, 1, 1, 1, TRUST]))[None]])
    return objects.numpy()
