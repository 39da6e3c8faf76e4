"""Chooses, from the objects' sizes, how large a model sees its images, and cuts them into batches to match."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .. import limits
from ..errors import ImageError
from ..rpn.description import Input
from .views import Sample, View, random_colours, random_crop, random_flip

BATCH_SIZE = 8
PLAIN_INPUT = Input(layout="nhwc", dtype="uint8", mean=(0, 0, 0), resize="multiple", size_multiple=32)

# In the network's pixels.
_OBJECT_SIDE = 36
_SMALLEST_IMAGE_SIDE = 288
_VIEW_SIDES = (256, 384)
_TILE = 1024
_LARGEST_SCALE = 2.0

_SCALE_JITTER = 0.4
_TURN_SHARE = 0.3
_MOST_EMPTY_SHARE = 0.15
_CACHE_BYTES = 64 << 20
# About as many pixels as can be decoded in a small part of the time that a view takes to learn from.
_DECODED_PIXELS_A_VIEW = 500_000
_MOST_VIEWS_A_DECODE = 32


class Framing(NamedTuple):
    scale: float
    # Where objects grow with their image, as in photos from several cameras, `scale` is for this short side.
    typical_side: float | None
    view_side: int

    def scale_for(self, sample: Sample) -> float:
        return self.scale * self.typical_side / min(sample.size) if self.typical_side else self.scale

    @property
    def input(self) -> Input:
        """How the finished model takes its images."""
        if self.typical_side is None:
            return replace(PLAIN_INPUT, scale=self.scale, tile=_TILE)
        side = round(self.scale * self.typical_side)
        return replace(PLAIN_INPUT, short_side=side, max_side=min(3 * side, limits.MAX_RESIZED_SIDE), max_aspect=3)


def choose_framing(samples: Sequence[Sample]) -> Framing:
    sides = np.sort(np.concatenate([sample.objects[:, 2:4] - sample.objects[:, :2] for sample in samples]), 1)
    image_sides = np.repeat([min(sample.size) for sample in samples], [len(sample.objects) for sample in samples])
    typical_side = float(np.median(image_sides))
    relative = sides * (typical_side / image_sides)[:, None]
    grow_with_image = np.log(relative[:, 0]).std() < 0.9 * np.log(sides[:, 0]).std()
    sides = relative if grow_with_image else sides

    short, long = np.median(sides[:, 0]), np.quantile(sides[:, 1], 0.9)
    # Large objects are found more exactly if they stay large, but long ones must fit in a view.
    scale = max(min(_OBJECT_SIDE / short, _VIEW_SIDES[-1] / long), _SMALLEST_IMAGE_SIDE / typical_side)
    scale = float(f"{min(scale, _LARGEST_SCALE):.3g}")
    view_side = int(np.clip(32 * math.ceil(1.1 * long * scale / 32), *_VIEW_SIDES))
    # Only a model with a fixed scale can work in tiles.
    return Framing(scale, typical_side if grow_with_image and scale * typical_side <= _TILE else None, view_side)


class Crops:
    """The views of each step. It holds a bounded number of images, and large ones serve several steps in a row."""

    def __init__(self, samples: Sequence[Sample], framing: Framing, seed: int) -> None:
        self._samples, self._framing, self._seed = samples, framing, seed
        empty = np.array([not len(sample.objects) for sample in samples])
        empty_share = min(empty.mean(), _MOST_EMPTY_SHARE)
        self._cumulative_shares = np.where(
            empty, empty_share / max(1, empty.sum()), (1 - empty_share) / (~empty).sum()
        ).cumsum()
        pixels = np.array([math.prod(sample.size) for sample in samples])
        held_bytes = 3 * pixels * np.minimum(1, [2.5 * framing.scale_for(sample) for sample in samples]) ** 2
        room = max(BATCH_SIZE + 2, int(_CACHE_BYTES / np.quantile(held_bytes, 0.9)))
        self._read = lru_cache(room)(self._decode)
        views_a_decode = min(math.ceil(pixels.mean() / _DECODED_PIXELS_A_VIEW), _MOST_VIEWS_A_DECODE)
        self._steps_an_image = 1 if room >= len(samples) else views_a_decode

    def _decode(self, index: int) -> View:
        sample = self._samples[index]
        try:
            return sample.read(self._framing.scale_for(sample) * math.exp(_SCALE_JITTER))
        except ImageError as error:
            raise ImageError(f"{error}; `frcnn check` finds all such images, and --drop-bad leaves them out") from None

    def _view(self, step: int, slot: int) -> View:
        # The slots change their images at different steps, to spread the decoding.
        turn = (step + slot * self._steps_an_image // BATCH_SIZE) // self._steps_an_image
        draw = np.random.default_rng([self._seed, turn, slot, 0]).random() * self._cumulative_shares[-1]
        index = int(self._cumulative_shares.searchsorted(draw))
        sample, whole, rng = self._samples[index], self._read(index), np.random.default_rng([self._seed, step, slot, 1])
        scale = self._framing.scale_for(sample) * sample.size[0] / whole.pixels.shape[1]
        scale *= math.exp(rng.uniform(-_SCALE_JITTER, _SCALE_JITTER))
        view = random_crop(whole, (self._framing.view_side, self._framing.view_side), scale, rng)
        return random_colours(random_flip(view, _TURN_SHARE, rng), rng)

    def __call__(self, step: int) -> list[View]:
        return [self._view(step, slot) for slot in range(BATCH_SIZE)]
