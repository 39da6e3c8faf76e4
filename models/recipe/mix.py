"""What the bundled models see: photos, drawn scenes, and pictures of many other kinds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from frcnn_tools.training.synthetic.materials import log_uniform
from frcnn_tools.training.synthetic.scenes import random_scene, with_sprites
from frcnn_tools.training.views import Sample, View, random_colours, random_crop, random_flip

from .plans import Plan, Stage

BATCH_SIZE = 8
_TEXTURES = 400


@dataclass
class Mix:
    plan: Plan
    stage: Stage
    photos: Sequence[Sample]
    kinds: Sequence[Sequence[Sample]]

    def __post_init__(self) -> None:
        spread = self.photos[:: max(1, len(self.photos) // _TEXTURES)]
        self._textures = [sample.read(1).pixels for sample in spread]
        # A small set is soon learned by heart, but a large one is no more of a kind.
        sizes = np.array([min(len(samples), 150) ** 0.5 for samples in self.kinds])
        self._kind_shares = sizes / max(1, sizes.sum())

    def _crop(self, samples: Sequence[Sample], side: int, short_side: float, rng: np.random.Generator) -> View:
        sample = samples[int(rng.integers(len(samples)))]
        scale = short_side / min(sample.size)
        whole = sample.read(scale)
        view = random_crop(whole, (side, side), scale * sample.size[0] / whole.pixels.shape[1], rng)
        return random_colours(view, rng)

    def _mosaic(self, side: int, rng: np.random.Generator) -> View:
        """Four shrunken photos, for real objects that are small."""
        half, pixels, parts = side // 2, np.empty((side, side, 3), np.uint8), []
        for left, top in ((0, 0), (half, 0), (0, half), (half, half)):
            part = self._crop(self.photos, half, half * log_uniform(0.9, 1.6, rng), rng)
            pixels[top : top + half, left : left + half] = part.pixels
            parts.append(part.moved(pixels, (1, 1), (left, top)))
        return View(pixels, np.vstack([part.objects for part in parts]), np.vstack([part.ignored for part in parts]))

    def _photo(self, side: int, rng: np.random.Generator) -> View:
        if rng.random() < 0.25:
            return self._mosaic(side, rng)
        view = self._crop(self.photos, side, log_uniform(*self.plan.photo_sides, rng), rng)
        return with_sprites(view, 1, side / 6, self._textures, rng) if rng.random() < 0.15 else view

    def _other_kind(self, side: int, rng: np.random.Generator) -> View:
        """Its colours are changed past nature, so that it stands for more kinds than its own."""
        samples = self.kinds[rng.choice(len(self.kinds), p=self._kind_shares)]
        view = self._crop(samples, side, log_uniform(*self.plan.other_sides, rng), rng)
        change, pixels = rng.random(), view.pixels
        if change < 0.2:
            pixels = cv2.transform(pixels, np.eye(3)[rng.permutation(3)])
        elif change < 0.3:
            pixels = cv2.transform(pixels, np.full((3, 3), 1 / 3))
        return random_flip(view._replace(pixels=255 - pixels if rng.random() < 0.12 else pixels), 0.5, rng)

    def __call__(self, step: int) -> list[View]:
        rng, side, views = np.random.default_rng([self.stage.seed, step]), self.plan.view_side, []
        for draw in (np.arange(BATCH_SIZE) + rng.random()) / BATCH_SIZE:
            if draw < self.stage.photo_share:
                views.append(random_flip(self._photo(side, rng), 0, rng))
            elif draw < self.stage.photo_share + self.stage.scene_share:
                views.append(random_flip(random_scene(side, self._textures, rng), 0.1, rng))
            else:
                views.append(self._other_kind(side, rng))
        return views
