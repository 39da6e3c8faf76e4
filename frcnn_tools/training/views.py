"""Random views of labelled images. Corners here are continuous. Axes: G objects, D ignored areas."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..boxes import to_continuous
from ..datasets.entry import Entry
from ..files.images import read_reduced, resize_smoothly, scaled_size

GREY = 116
_ROUND_AN_OBJECT = 0.8
# Of an object's area. With less in view, it is neither an object nor background.
_LEAST_VISIBLE = 0.4
_SMALLEST_SIDE = 1.0
_ASPECT_JITTER = 0.1


class View(NamedTuple):
    pixels: np.ndarray  # uint8 BGR (H, W, 3)
    objects: np.ndarray  # (G, 5): corners, then how far the box is trusted, from 0 to 1
    ignored: np.ndarray  # (D, 4)
    # From 0 to 1: how sure it is that the view holds nothing of a size that none of its objects has.
    completeness: float = 1.0

    @classmethod
    def blank(cls, pixels: np.ndarray) -> "View":
        return cls(pixels, np.zeros((0, 5)), np.zeros((0, 4)))

    def moved(self, pixels: np.ndarray, scale: ArrayLike, shift: ArrayLike) -> "View":
        """Other pixels, in which a point (x, y) of this view lies at its place times `scale`, plus `shift`."""
        factors, offsets = np.tile(scale, 2), np.tile(shift, 2)
        objects = np.column_stack([self.objects[:, :4] * factors + offsets, self.objects[:, 4]])
        return self._replace(pixels=pixels, objects=objects, ignored=self.ignored * factors + offsets)


class Sample(NamedTuple):
    """A labelled image on disk."""

    image: str
    ignore_exif: bool
    size: tuple[int, int]  # width and height
    objects: np.ndarray  # as in View
    ignored: np.ndarray

    @classmethod
    def of(cls, entry: Entry) -> "Sample":
        """Hard objects and don't-care areas are ignored."""
        assert entry.image
        easy, hard = (entry.boxes[(entry.classes > 0) & (entry.hard == flag)] for flag in (False, True))
        objects = np.column_stack([to_continuous(easy), np.ones(len(easy))])
        ignored = to_continuous(np.concatenate([hard, entry.dontcare]))
        return cls(entry.image, entry.ignore_exif, (entry.width, entry.height), objects, ignored)

    def read(self, scale: float) -> View:
        """The whole image, with no more pixels than a view at `scale` can show."""
        pixels = read_reduced(self.image, self.ignore_exif, lambda width, height: scale)[0]
        if scale * self.size[0] < pixels.shape[1] / 2:
            pixels = resize_smoothly(pixels, scaled_size(*self.size, scale))
        return View(pixels, self.objects, self.ignored).moved(pixels, np.divide(pixels.shape[1::-1], self.size), (0, 0))


def _clipped(view: View) -> View:
    far = np.tile(view.pixels.shape[1::-1], 2)
    whole, corners = view.objects[:, :4], view.objects[:, :4].clip(0, far)
    sides = corners[:, 2:] - corners[:, :2]
    kept = (sides.min(1) >= _SMALLEST_SIDE) & (sides.prod(1) >= _LEAST_VISIBLE * (whole[:, 2:] - whole[:, :2]).prod(1))
    ignored = np.concatenate([view.ignored.clip(0, far), corners[~kept]])
    objects = np.column_stack([corners, view.objects[:, 4]])[kept]
    return view._replace(objects=objects, ignored=ignored[(ignored[:, 2:] > ignored[:, :2]).all(1)])


def random_crop(view: View, size: tuple[int, int], scale: float, rng: np.random.Generator) -> View:
    """A part of `size` (width, height) at about `scale`, usually round an object. A smaller image is padded."""
    whole = np.array(view.pixels.shape[1::-1])
    scales = scale * np.exp(rng.uniform(-_ASPECT_JITTER, _ASPECT_JITTER, 2))
    span = np.round(size / scales).clip(1, whole).astype(int)
    if len(view.objects) and rng.random() < _ROUND_AN_OBJECT:
        near, far = rng.choice(view.objects)[:4].reshape(2, 2)
        start = near + rng.random(2) * (far - span - near)
    else:
        start = rng.random(2) * (whole - span + 1)
    start = start.clip(0, whole - span).astype(int)
    shown = np.where(span < whole, size, np.round(span * scales).clip(1, size)).astype(int)
    part = view.pixels[start[1] : start[1] + span[1], start[0] : start[0] + span[0]]
    part = resize_smoothly(part, (int(shown[0]), int(shown[1])))
    scales = shown / span
    left, top = rng.integers(size - shown + 1)
    pixels = np.full((size[1], size[0], 3), GREY, np.uint8)
    pixels[top : top + shown[1], left : left + shown[0]] = part
    return _clipped(view.moved(part, scales, -start * scales)).moved(pixels, (1, 1), (left, top))


def transposed(view: View) -> View:
    objects, ignored = view.objects[:, [1, 0, 3, 2, 4]], view.ignored[:, [1, 0, 3, 2]]
    return view._replace(pixels=cv2.transpose(view.pixels), objects=objects, ignored=ignored)


def mirrored(view: View) -> View:
    view = view.moved(cv2.flip(view.pixels, 1), (-1, 1), (view.pixels.shape[1], 0))
    return view._replace(objects=view.objects[:, [2, 1, 0, 3, 4]], ignored=view.ignored[:, [2, 1, 0, 3]])


def random_flip(view: View, turn_share: float, rng: np.random.Generator) -> View:
    """Mirrors half of the views. Of square ones, `turn_share` are also turned by some right angles."""
    for _ in range(rng.integers(1, 4) if rng.random() < turn_share else 0):
        view = mirrored(transposed(view))
    return mirrored(view) if rng.random() < 0.5 else view


def random_colours(view: View, rng: np.random.Generator) -> View:
    """Changes the brightness, tint and saturation of half of the views."""
    if rng.random() < 0.5:
        return view
    tint, saturation = rng.uniform(0.75, 1.25) * rng.uniform(0.94, 1.06, (3, 1)), rng.uniform(0.6, 1.3)
    return view._replace(pixels=cv2.transform(view.pixels, tint * (saturation * np.eye(3) + (1 - saturation) / 3)))
