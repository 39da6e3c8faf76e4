"""What the bundled models see: photos, drawn scenes, and pictures of many other kinds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from frcnn_tools.training.synthetic.materials import log_uniform
from frcnn_tools.training.synthetic.scenes import random_scene, with_sprites
from frcnn_tools.training.views import Sample, View, random_colours, random_crop, random_flip

from .plans import Plan

_PIXELS_A_STEP = 510_000
_PHOTO_TEXTURES, _TEXTURES_A_KIND, _TEXTURE_SIDE = 300, 3, 400
_CROWD = 30
# A set that labels only whole pages says nothing of their words. See `View.completeness`.
_PHOTO_COMPLETENESS, _KIND_COMPLETENESS = 0.2, 0.02
_CLOSE_UP_SHARE, _MOST_ENLARGED = 0.15, 3.0


def spread(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: max(1, len(samples) // count)][:count]


def _crop(samples: Sequence[Sample], side: int, rng: np.random.Generator) -> View:
    """Most of an image, or a close-up in which an object may fill the view."""
    sample = samples[int(rng.integers(len(samples)))]
    scale = side * log_uniform(0.9, 1.55, rng) / min(sample.size)
    if len(sample.objects) and rng.random() < _CLOSE_UP_SHARE:
        longest = np.median((sample.objects[:, 2:4] - sample.objects[:, :2]).max(1))
        scale = max(scale, min(side * rng.uniform(0.3, 1) / longest, _MOST_ENLARGED))
    whole = sample.read(scale)
    return random_colours(random_crop(whole, (side, side), scale * sample.size[0] / whole.pixels.shape[1], rng), rng)


def _mosaic(samples: Sequence[Sample], side: int, rng: np.random.Generator) -> View:
    """Four views of half the side, for real objects that are small."""
    half, pixels, parts = side // 2, np.empty((side, side, 3), np.uint8), []
    for left, top in ((0, 0), (half, 0), (0, half), (half, half)):
        part = _crop(samples, half, rng)
        pixels[top : top + half, left : left + half] = part.pixels
        parts.append(part.moved(pixels, (1, 1), (left, top)))
    return View(pixels, np.vstack([part.objects for part in parts]), np.vstack([part.ignored for part in parts]))


@dataclass
class Mix:
    plan: Plan
    photos: Sequence[Sample]
    kinds: Sequence[Sequence[Sample]]

    def __post_init__(self) -> None:
        lenders = [*spread(self.photos, _PHOTO_TEXTURES)]
        lenders += [sample for samples in self.kinds for sample in spread(samples, _TEXTURES_A_KIND)]
        self._textures = [sample.read(_TEXTURE_SIDE / min(sample.size)).pixels for sample in lenders]
        # A small set is soon learned by heart, but a large one is no more of a kind.
        sizes = np.array([min(len(samples), 150) ** 0.5 for samples in self.kinds])
        # A crowded view teaches more.
        crowds = np.array([np.mean([len(sample.objects) for sample in samples]) for samples in self.kinds])
        shares = sizes * crowds.clip(1, _CROWD) ** 0.12
        self._kind_shares = shares / shares.sum()

    def _photo(self, side: int, rng: np.random.Generator) -> View:
        if rng.random() < 0.25:
            return _mosaic(self.photos, side, rng)
        view = _crop(self.photos, side, rng)
        return with_sprites(view, 1, side / 6, self._textures, rng) if rng.random() < 0.15 else view

    def _other_kind(self, side: int, rng: np.random.Generator) -> View:
        """Its colours are changed past nature, so that it stands for more kinds than its own."""
        samples = self.kinds[rng.choice(len(self.kinds), p=self._kind_shares)]
        view = _mosaic(samples, side, rng) if rng.random() < 0.13 else _crop(samples, side, rng)
        change, pixels = rng.random(), view.pixels
        if change < 0.2:
            pixels = cv2.transform(pixels, np.eye(3)[rng.permutation(3)])
        elif change < 0.3:
            pixels = cv2.transform(pixels, np.full((3, 3), 1 / 3))
        return view._replace(pixels=255 - pixels if rng.random() < 0.12 else pixels)

    def __call__(self, step: int) -> list[View]:
        plan, views = self.plan, []
        rng, side = np.random.default_rng([plan.seed, step]), plan.view_sides[step % len(plan.view_sides)]
        count = round(_PIXELS_A_STEP / side**2)
        for draw in (np.arange(count) + rng.random()) / count:
            if draw < plan.photo_share:
                view, turn_share, completeness = self._photo(side, rng), 0.0, _PHOTO_COMPLETENESS
            elif draw < plan.photo_share + plan.scene_share:
                view, turn_share, completeness = random_scene(side, self._textures, rng), 0.1, 1.0
            else:
                view, turn_share, completeness = self._other_kind(side, rng), 0.4, _KIND_COMPLETENESS
            views.append(random_flip(view, turn_share, rng)._replace(completeness=completeness))
        return views
