"""Made-up pages: headings, paragraphs, tables and figures, each of them an object."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...files.images import resize_smoothly
from ..views import View
from .materials import WORD_HEIGHT, colour, flat, log_uniform, photo_patch, text_line

# Lines of at least this many pixels are objects too.
_LEGIBLE = 9
_LINE_TRUST = 0.7


def _paragraph(width: int, lines: int, rng: np.random.Generator) -> np.ndarray:
    """Ink (lines x WORD_HEIGHT, width)."""
    alphabet = int(rng.random() < (0.4 if lines == 1 else 0.05))
    distinct = [text_line(width, alphabet, rng) for _ in range(min(lines, 4))]
    ink = np.concatenate([distinct[index] for index in rng.integers(len(distinct), size=lines)])
    ink[-WORD_HEIGHT:, int(width * rng.uniform(0.25, 1)) + WORD_HEIGHT :] = 0
    return ink


def _table(width: int, lines: int, rng: np.random.Generator) -> np.ndarray:
    ink, columns = np.zeros((lines * WORD_HEIGHT, width), np.uint8), int(rng.integers(2, 8))
    edges = np.cumsum([0, rng.uniform(1, 4), *np.ones(columns - 1)])
    edges = (edges / edges[-1] * (width - 1)).astype(int)
    for column in range(columns):
        room = edges[column + 1] - edges[column] - 8
        lengths = np.maximum(1, room * rng.uniform(0.3, 0.9, 4)).astype(int)
        entries = [text_line(length, 2 if column else 0, rng) for length in lengths]
        for row, choice in enumerate(rng.integers(len(entries), size=lines)):
            start = edges[column + 1] - lengths[choice] if column else 4
            ink[row * WORD_HEIGHT : (row + 1) * WORD_HEIGHT, start : start + lengths[choice]] = entries[choice]
    rules = rng.integers(4)
    for row in ((), (0, 1, lines), range(lines + 1), range(lines + 1))[rules]:
        ink[max(0, row * WORD_HEIGHT - 3) :][:3] = 255
    for edge in edges if rules == 3 else ():
        ink[:, max(0, edge - 2) :][:, :3] = 255
    return ink


def _bounds(ink: np.ndarray, left: int, top: int, trust: float) -> list[list[float]]:
    x, y, width, height = cv2.boundingRect(cv2.compare(ink, np.full_like(ink, 30), cv2.CMP_GT))
    return [[left + x, top + y, left + x + width, top + y + height, trust]] if width and height else []


def random_page(side: int, photos: Sequence[np.ndarray], rng: np.random.Generator) -> View:
    paper = colour(rng) if rng.random() < 0.2 else np.full(3, 255 - rng.uniform(0, 1) ** 3 * 50)
    pixels, ink = flat((side, side), paper), np.zeros((side, side), np.uint8)
    pitch, margin, columns = log_uniform(4, 18, rng), int(rng.integers(4, side // 7)), int(rng.choice([1, 1, 2, 3]))
    objects: list[list[float]] = []
    step = (side - margin) // columns
    for column in range(columns):
        top = int(rng.integers(2, side // 6))
        while top < side - 2 * pitch:
            kind = rng.choice(["heading", "paragraph", "table", "figure"], p=[0.25, 0.4, 0.2, 0.15])
            line_height = pitch * rng.uniform(1, 1.8) if kind == "heading" else pitch
            lines = min(1 if kind == "heading" else int(log_uniform(2, 30, rng)), int((side - top) / line_height))
            room = max(16, step - margin)
            width = room if kind == "paragraph" else int(room * rng.uniform(0.5, 1))
            left, height = margin + column * step + (room - width) // 2, int(lines * line_height)
            area = np.s_[top : top + height, left : left + width]
            if kind == "figure":
                pixels[area] = photo_patch(photos, (width, height), 0.5, rng)
                objects.append([left, top, left + width, top + height, 1])
            else:
                full_width = max(4 * WORD_HEIGHT, int(width * WORD_HEIGHT / line_height))
                ink[area] = resize_smoothly(
                    (_table if kind == "table" else _paragraph)(full_width, lines, rng), (width, height)
                )
                objects += _bounds(ink[area], left, top, 1)
                if kind == "paragraph" and pitch >= _LEGIBLE:
                    for first, last in (np.arange(lines)[:, None] + [0, 1]) * height // lines:
                        objects += _bounds(ink[area][first:last], left, top + first, _LINE_TRUST)
            top += height + int(pitch * rng.uniform(0.7, 3))
    weights = np.minimum(ink * np.float32(rng.uniform(1, 1.8) / 255), 1)
    pen = flat((side, side), np.full(3, rng.uniform(0, 50) if paper.mean() > 110 else 235))
    return View(cv2.blendLinear(pen, pixels, weights, 1 - weights), np.reshape(objects, (-1, 5)), np.zeros((0, 4)))
