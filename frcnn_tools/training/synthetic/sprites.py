"""Made-up kinds of object. A sprite is uint8 BGRA (SIDE, SIDE, 4)."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from .materials import WORD_HEIGHT, clouds, colour, flat, log_uniform, photo_patch, shaded, text_line

SIDE = 96
_SIZE = (SIDE, SIDE)
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def _around(angles: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    return np.column_stack([np.cos(angles) * radii, np.sin(angles) * radii])


def _ellipse(rng: np.random.Generator) -> np.ndarray:
    return _around(_TURN, 1)


def _blob(rng: np.random.Generator) -> np.ndarray:
    orders = np.arange(2, 9)[:, None]
    waves = (
        rng.normal(0, rng.uniform(0.1, 0.5), orders.shape) / orders * np.sin(orders * _TURN + 7 * rng.random((7, 1)))
    )
    return _around(_TURN, np.exp(waves.sum(0)))


def _rectangle(rng: np.random.Generator) -> np.ndarray:
    """With sharp or round corners."""
    circle = _around(_TURN + 0.01, 1)
    return np.asarray(np.sign(circle) * np.abs(circle) ** rng.choice([0.01, 0.01, 0.2, 0.45]))


def _polygon(rng: np.random.Generator) -> np.ndarray:
    count = rng.integers(3, 9)
    angles = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    return _around(angles + rng.uniform(0, 7), rng.uniform(0.6, 1, count))


def _star(rng: np.random.Generator) -> np.ndarray:
    arms = rng.integers(3, 9)
    radii = np.tile([1, rng.uniform(0.15, 0.6)], arms) * rng.uniform(0.6, 1, 2 * arms)
    return _around(np.arange(2 * arms) * np.pi / arms + rng.uniform(0, 7), radii)


def _worm(rng: np.random.Generator) -> np.ndarray:
    along = np.linspace(-1, 1, 20)
    middle = rng.uniform(0, 0.6) * np.sin(along * rng.uniform(1, 5) + rng.uniform(0, 7))
    girth = rng.uniform(0.05, 0.3) * (1.05 - along**4)
    return np.concatenate([np.column_stack([along, middle + girth]), np.column_stack([along, middle - girth])[::-1]])


_OUTLINES: tuple[Callable[[np.random.Generator], np.ndarray], ...] = (
    *(_ellipse, _ellipse, _blob, _blob, _blob),
    *(_rectangle, _rectangle, _rectangle, _polygon, _star, _worm),
)


def _surface(photos: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:
        return photo_patch(photos, _SIZE, 0.6, rng)
    return shaded(flat(_SIZE, colour(rng)), clouds(_SIZE, rng.choice([2, 4, 16]), rng) * rng.uniform(0, 25))


def _add_part(sprite: np.ndarray, outline: np.ndarray, surface: np.ndarray, rng: np.random.Generator) -> None:
    """`outline` (N, 2) runs from -1 to 1."""
    points, mask = [np.round((outline * 0.46 + 0.5) * SIDE).astype(np.int32)], np.zeros(_SIZE, np.uint8)
    cv2.fillPoly(mask, points, (255,))
    style = rng.random()
    if style < 0.25:
        # Lit from the front, or translucent as a cell is.
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        surface = shaded(surface, (np.sqrt(depth / (depth.max() + 1)) - 0.6) * rng.uniform(-90, 130))
    elif style < 0.35:
        # Lit from one side, as a bump or a dent is.
        slope = (points[0].mean(0) - np.mgrid[:SIDE, :SIDE].T) @ rng.normal(0, 1, 2) / np.ptp(points[0], axis=0).mean()
        surface = shaded(surface, (np.tanh(slope * rng.uniform(2, 8)) * rng.uniform(25, 90)).astype(np.float32))
    elif style < 0.52:
        cv2.polylines(surface, points, True, (colour(rng) * rng.uniform(0.2, 1)).tolist(), int(rng.integers(2, 12)))
    cv2.copyTo(cv2.cvtColor(surface, cv2.COLOR_BGR2BGRA), mask, sprite)


def _solid(photos: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A body, perhaps with markings on it or limbs that stick out, so that parts are learned to belong to a whole."""

    def outline() -> np.ndarray:
        points = _OUTLINES[rng.integers(len(_OUTLINES))](rng)
        return np.asarray(points / np.abs(points).max())

    sprite, surface = np.zeros((SIDE, SIDE, 4), np.uint8), _surface(photos, rng)
    has_limbs = rng.random() < 0.25
    _add_part(sprite, outline() * (rng.uniform(0.45, 0.8, 2) if has_limbs else 1), surface.copy(), rng)
    body = sprite[..., 3].copy()
    for _ in range(rng.integers(1, 5) if has_limbs or rng.random() < 0.35 else 0):
        halves = rng.uniform(0.12, 0.55, 2)
        part = outline() * halves + rng.uniform(-1, 1, 2) * (1 - halves) * 0.8
        _add_part(sprite, part, surface.copy() if has_limbs and rng.random() < 0.5 else _surface(photos, rng), rng)
    alpha = sprite[..., 3].copy() if has_limbs else body
    if rng.random() < 0.06:
        # Only a line drawing, or a ring.
        thickness = int(rng.integers(5, 25))
        alpha[:] = alpha - cv2.erode(alpha, np.ones((thickness, thickness), np.uint8), borderValue=(0,))
    # The surface goes on under the edge, so that resizing leaves no dark rim.
    cv2.copyTo(cv2.cvtColor(surface, cv2.COLOR_BGR2BGRA), cv2.bitwise_not(sprite[..., 3]), sprite)
    sprite[..., 3] = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(1, 5)) if rng.random() < 0.25 else alpha
    return sprite


def _lettering(aspect: float, rng: np.random.Generator) -> np.ndarray:
    """Ink (SIDE, SIDE) that looks right when stretched to `aspect`."""
    length = int(WORD_HEIGHT * max(aspect, 1 / aspect) * rng.uniform(0.55, 1))
    ink = cv2.dilate(text_line(length, int(rng.integers(3)), rng), np.ones(rng.integers(1, 4, 2), np.uint8))
    x, y, width, height = cv2.boundingRect(ink)
    ink = ink[y : y + height, x : x + width] if width else ink
    return np.pad(cv2.resize(ink if aspect > 1 else ink.T, (SIDE - 8, SIDE - 8)), 4)


def _strokes(rng: np.random.Generator) -> np.ndarray:
    """Ink (SIDE, SIDE) of a crack, a hair or a scribble, which may branch."""
    ink, paths, bend = np.zeros(_SIZE, np.uint8), [np.zeros((1, 2))], log_uniform(0.03, 0.7, rng)
    for _ in range(rng.choice([1, 1, 2, 4])):
        steps = _around(rng.uniform(0, 7) + rng.normal(0, bend, rng.integers(8, 25)).cumsum(), 1)
        paths.append(rng.choice(paths[-1]) + steps.cumsum(0))
    low, span = np.vstack(paths).min(0), np.ptp(np.vstack(paths), axis=0) + 1
    points = [((path - low) / span * (SIDE - 12) + 6).astype(np.int32) for path in paths[1:]]
    return cv2.polylines(ink, points, False, (255,), int(log_uniform(3, 13, rng)))


def _specks(rng: np.random.Generator) -> np.ndarray:
    """Ink (SIDE, SIDE) of a patch that differs from its ground in texture, as rust, mould or a rash does."""
    distance = np.hypot(*np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]) + 0.1 * clouds(_SIZE, 4, rng)
    specks = clouds(_SIZE, log_uniform(12, 40, rng), rng) > rng.uniform(-0.5, 0.7)
    return np.asarray((specks & (distance < 0.92)) * np.uint8(255))


def random_sprite(aspect: float, photos: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """It will be drawn `aspect` times as wide as it is high."""
    kind = rng.random()
    if kind < 0.78:
        return _solid(photos, rng)
    ink = _lettering(aspect, rng) if kind < 0.89 else _strokes(rng) if kind < 0.95 else _specks(rng)
    pen = flat(_SIZE, colour(rng))
    if kind < 0.82:
        # A sign or a label.
        plate = flat(_SIZE, (pen[0, 0] + rng.uniform(80, 175)) % 256)
        margin = int(rng.integers(4, 20))
        ink = np.pad(cv2.resize(ink, (SIDE - 2 * margin,) * 2), margin)
        return cv2.cvtColor(cv2.copyTo(pen, (ink > 110).view(np.uint8), plate), cv2.COLOR_BGR2BGRA)
    return np.dstack([pen, ink])
