"""Scatters groups of sprites over a ground, and spoils the picture as cameras and scanners do."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..views import View
from .materials import clouds, colour, flat, log_uniform, photo_patch, shaded
from .packings import random_packing
from .pages import random_page
from .sprites import SIDE, random_sprite

_PAGE_SHARE = 0.18
_PACKING_SHARE = 0.1
_EMPTY_SHARE = 0.05
_SMALLEST, _MOST_A_GROUP = 5, 40
_LEAST_CONTRAST = 9


def _ground(side: int, photos: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    size, kind = (side, side), rng.random()
    if kind < 0.35:
        pixels = photo_patch(photos, size, 0.3, rng)
    elif kind < 0.5:
        pixels = cv2.addWeighted(photo_patch(photos, size, 0.7, rng), 0.25, flat(size, colour(rng)), 0.75, 0)
    else:
        pixels = flat(size, colour(rng))
    if rng.random() < 0.7:
        shade = sum(clouds(size, log_uniform(2, side / 2, rng), rng) * log_uniform(1, 18, rng) for _ in range(2))
        pixels = shaded(pixels, np.asarray(shade))
    # Roads, tracks and cracks cross a picture, and are not objects.
    for _ in range(rng.integers(1, 7) if rng.random() < 0.25 else 0):
        first, second = rng.integers(-side // 4, side + side // 4, 2).tolist()
        second = first if rng.random() < 0.5 else second
        start, end = ((-9, first), (side + 9, second)) if rng.random() < 0.5 else ((first, -9), (second, side + 9))
        tone = (0.6 * pixels[side // 2, side // 2] + 0.4 * colour(rng)).tolist()
        cv2.line(pixels, start, end, tone, int(log_uniform(1, 40, rng)), cv2.LINE_AA)
    return pixels


def _places(side: int, extent: np.ndarray, in_rows: bool, rng: np.random.Generator) -> np.ndarray:
    """Middles (N, 2) for objects of about this width and height."""
    count = int(log_uniform(1, 1 + min(_MOST_A_GROUP, 1.5 * side**2 / extent.prod()), rng))
    if in_rows:
        columns = int(log_uniform(1, 1 + min(count, side / extent[0]), rng))
        cells = np.column_stack(np.divmod(np.arange(count), columns)[::-1])
        spots = cells * extent * (1 + rng.random(2) ** 2 * 0.8)
        spots = spots + rng.random(2) * (side - spots.max(0)) + rng.normal(0, 0.03, (count, 2)) * extent
        return np.asarray(spots[rng.random(count) < 0.92])
    if rng.random() < 0.4:
        return np.asarray(rng.random(2) * side + rng.normal(0, 0.5, (count, 2)) * extent.mean() * count**0.5)
    return rng.random((count, 2)) * side


class _Canvas:
    """A picture that grows more crowded."""

    def __init__(self, view: View, most_overlap: float) -> None:
        self.pixels, self.objects, self._most_overlap = view.pixels.copy(), view.objects, most_overlap

    def _crowds(self, box: np.ndarray) -> bool:
        """Whether it would hide much of an object, or lie across the edge of one. It may lie on a far larger one."""
        others = self.objects[:, :4]
        shared = (np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2])).clip(0).prod(1)
        area, areas = (box[2:] - box[:2]).prod(), (others[:, 2:] - others[:, :2]).prod(1)
        return bool(((shared > self._most_overlap * np.minimum(areas, area)) & (areas < 25 * area)).any())

    def paste(self, sprite: np.ndarray, linear: np.ndarray, middle: np.ndarray, opacity: float, shadow: int) -> None:
        """`linear` (2, 2) scales and turns the sprite. Nothing is pasted where it would crowd or not be seen."""
        reach = np.abs(linear).sum(1) * len(sprite) / 2 + 1
        near = np.maximum(middle - reach, 0).astype(int)
        far = np.minimum(middle + reach + 1, len(self.pixels)).astype(int)
        if (far - near < 2).any():
            return
        matrix = np.column_stack([linear, middle - near - linear.sum(1) * len(sprite) / 2])
        drawn = cv2.warpAffine(sprite, matrix, tuple((far - near).tolist()))
        solid = (drawn[..., 3] > 110).view(np.uint8)
        x, y, width, height = cv2.boundingRect(solid)
        box = np.array([x, y, x + width, y + height]) + np.tile(near, 2)
        ground, paint = self.pixels[near[1] : far[1], near[0] : far[0]], cv2.cvtColor(drawn, cv2.COLOR_BGRA2BGR)
        if min(width, height) < 2 or self._crowds(box):
            return
        if opacity * max(cv2.mean(cv2.absdiff(ground, paint), solid)) < _LEAST_CONTRAST:
            return
        weights = drawn[..., 3] * np.float32(opacity / 255)
        if shadow:
            below = self.pixels[near[1] + shadow : far[1] + shadow, near[0] + shadow : far[0] + shadow]
            below[:] = below * (1 - 0.5 * weights[: len(below), : below.shape[1], None])
        ground[:] = cv2.blendLinear(paint, ground, weights, 1 - weights)
        self.objects = np.vstack([self.objects, [*box, 1]])


def _add_group(canvas: _Canvas, length: float, photos: Sequence[np.ndarray], rng: np.random.Generator) -> None:
    """Objects of one kind, of about this size."""
    aspect = np.exp(rng.normal(0, rng.choice([0.1, 0.5, 0.5, 1.1])))
    extent = np.array([length * aspect**0.5, length / aspect**0.5]).clip(3, 0.95 * len(canvas.pixels))
    # Shrunk beforehand, since warping skips pixels.
    small = int(np.clip(1.5 * length, 8, SIDE))
    sprites = [
        cv2.resize(random_sprite(aspect, photos, rng), (small, small), interpolation=cv2.INTER_AREA)
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    in_rows = rng.random() < 0.25
    turn, variety = (
        (rng.choice([0, 0.05]), rng.uniform(0, 0.08)) if in_rows else (rng.choice([0, 0.2, 3, 3]), rng.uniform(0, 0.35))
    )
    opacity = rng.uniform(0.3, 0.9) if rng.random() < 0.3 else 1
    shadow = round(length * rng.uniform(0.03, 0.2)) if rng.random() < 0.2 else 0
    for middle in _places(len(canvas.pixels), extent, in_rows, rng):
        angle, growth, *stretch = rng.normal(0, [turn, variety, variety / 2, variety / 2])
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = rotation * (extent * np.exp(growth + np.array(stretch)) / small / 0.92)
        canvas.paste(sprites[rng.integers(len(sprites))], linear, middle, opacity, shadow)


def with_sprites(
    view: View, groups: int, largest: float, photos: Sequence[np.ndarray], rng: np.random.Generator
) -> View:
    """Adds groups of objects, of up to `largest` pixels, to a square view."""
    canvas = _Canvas(view, rng.uniform(0.05, 0.45))
    for length in sorted((log_uniform(_SMALLEST, largest, rng) for _ in range(groups)), reverse=True):
        _add_group(canvas, length, photos, rng)
    return view._replace(pixels=canvas.pixels, objects=canvas.objects)


def spoiled(view: View, rng: np.random.Generator) -> View:
    pixels = view.pixels
    if rng.random() < 0.6:
        pixels = cv2.GaussianBlur(pixels, (0, 0), log_uniform(0.4, 1.3, rng))
    if rng.random() < 0.5:
        pixels = shaded(pixels, rng.standard_normal(pixels.shape[:2], np.float32) * log_uniform(1, 10, rng))
    if rng.random() < 0.25:
        pixels = cv2.transform(pixels, np.full((3, 3), 1 / 3))
    return view._replace(pixels=pixels)


def _empty(side: int, rng: np.random.Generator) -> np.ndarray:
    """A blank picture, or pure noise."""
    pixels = flat((side, side), np.full(3, rng.choice([0, 255])) if rng.random() < 0.3 else colour(rng))
    if rng.random() < 0.4:
        return pixels
    # A small image is enlarged for the network, and its noise with it.
    grain = int(side / log_uniform(0.5, 20, rng))
    shape = (grain, grain, rng.choice([1, 3]))
    noise = (
        rng.uniform(0, 255, shape)
        if rng.random() < 0.5
        else rng.normal(pixels[0, 0].mean(), log_uniform(2, 80, rng), shape)
    )
    return cv2.resize(np.broadcast_to(noise, (grain, grain, 3)).clip(0, 255).astype(np.uint8, order="C"), (side, side))


def random_scene(side: int, photos: Sequence[np.ndarray], rng: np.random.Generator) -> View:
    """A square view. `photos` lend their textures."""
    kind = rng.random()
    if kind < _EMPTY_SHARE:
        return View.blank(_empty(side, rng))
    if kind < _EMPTY_SHARE + _PAGE_SHARE:
        page = random_page(side, photos, rng)
        return spoiled(page, rng) if rng.random() < 0.3 else page
    ground = _ground(side, photos, rng)
    if kind > 1 - _PACKING_SHARE:
        return spoiled(random_packing(ground, photos, rng), rng)
    return spoiled(with_sprites(View.blank(ground), int(rng.integers(1, 8)), 0.9 * side, photos, rng), rng)
