"""Decides whether a model should see a dataset's images in tiles, by trying it on the dataset's own labels."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...boxes import areas
from ...datasets.entry import Entry
from ...errors import ImageError
from ...rpn.proposer import Proposer
from ...rpn.tiling import MIN_TILE, Tiled
from ...runs.parallel import ordered_map
from .evidence import gather_evidence, measurable

# Tiles are tried if this share of the objects are under this many pixels of the model's input.
_SMALL_SHARE, _SMALL_SIDE = 0.25, 32
# Of an image's long side. With their overlap, two such tiles span it.
_TILE_SHARE = 0.58
_TRIAL_IMAGES = 12
# Tiles take five to seven times as long, so they must find this share of the objects more.
_LEAST_GAIN = 0.05


def _seen_sides(net: Proposer, entry: Entry) -> np.ndarray:
    """The size (G,) of each label in the model's input."""
    return np.asarray(np.sqrt(areas(entry.boxes[entry.classes > 0])) / net.shrink_factor(entry.width, entry.height))


def _objects_found(net: Proposer, entry: Entry) -> int:
    try:
        return gather_evidence(0, entry, net).objects_found
    except ImageError:
        return 0  # the audit itself names the image


def zoomed_if_it_helps(net: Proposer, entries: Sequence[Entry], workers: int | None = None) -> Proposer:
    """The model, or the model on tiles."""
    labelled = measurable(entries)
    if net.keeps_scale or not labelled:
        return net
    if np.quantile(np.concatenate([_seen_sides(net, entry) for entry in labelled]), _SMALL_SHARE) >= _SMALL_SIDE:
        return net
    # Near the largest, so that few images of a mixed dataset need many tiles.
    long_side = np.quantile([max(entry.width, entry.height) for entry in labelled], 0.9)
    tiled = Tiled(net, max(math.ceil(_TILE_SHARE * long_side), MIN_TILE), workers)
    trial = labelled[:: math.ceil(len(labelled) / _TRIAL_IMAGES)]
    whole, in_tiles = (sum(ordered_map(partial(_objects_found, each), trial, workers)) for each in (net, tiled))
    return tiled if in_tiles - whole >= _LEAST_GAIN * sum(np.count_nonzero(entry.classes) for entry in trial) else net
