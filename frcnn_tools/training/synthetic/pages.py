"""Made-up pages. Headings, paragraphs, tables and figures are objects, and so are their lines, phrases or words."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...files.images import resize_smoothly
from ...rpn.nms import OUTWARDS
from ..views import View
from .materials import WORD_HEIGHT, colour, flat, log_uniform, photo_patch, text_line

# In pixels: the least pitch at which what a block is made of is labelled too.
_LEGIBLE = 6
_PART_TRUST = 0.85
_WORD_SHARE = 0.25
_INK = 30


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


def _form(width: int, lines: int, rng: np.random.Generator) -> np.ndarray:
    """Phrases of any length with gaps between them, as on a receipt, a menu or a screen."""
    ink, alphabet = np.zeros((lines * WORD_HEIGHT, width), np.uint8), int(rng.integers(2))
    for row in np.flatnonzero(rng.random(lines) < 0.85):
        start = int(width * rng.choice([0, rng.uniform(0, 0.4)]))
        while start < width - WORD_HEIGHT:
            length = int(log_uniform(WORD_HEIGHT, width - start, rng))
            phrase = text_line(length, 2 if rng.random() < 0.3 else alphabet, rng)
            ink[row * WORD_HEIGHT : (row + 1) * WORD_HEIGHT, start : start + length] = phrase
            start += length + int(log_uniform(WORD_HEIGHT, width, rng))
    return ink


_TEXTS = {"heading": _paragraph, "paragraph": _paragraph, "table": _table, "form": _form}


def _parts(ink: np.ndarray, least_gap: float) -> np.ndarray:
    """Corners (N, 4) of the runs of text on each line that are at least `least_gap` line heights apart."""
    marks, parts = (ink > _INK).reshape(-1, WORD_HEIGHT, ink.shape[1]), []
    # A table's rules lie along the top and bottom of a line, or cross the whole of it.
    marks = marks & ~marks.all(1, keepdims=True) & ~marks.all(2, keepdims=True)
    for number, line in enumerate(marks):
        inked = np.flatnonzero(line.any(0))
        for run in np.split(inked, 1 + np.flatnonzero(np.diff(inked) > least_gap * WORD_HEIGHT)) if len(inked) else ():
            rows = number * WORD_HEIGHT + np.flatnonzero(line[:, run[0] : run[-1] + 1].any(1))
            parts.append([run[0], rows[0], run[-1] + 1, rows[-1] + 1])
    return np.reshape(parts, (-1, 4))


def _bounds(ink: np.ndarray, left: int, top: int, trust: float) -> list[list[float]]:
    x, y, width, height = cv2.boundingRect(cv2.compare(ink, np.full_like(ink, _INK), cv2.CMP_GT))
    return [[left + x, top + y, left + x + width, top + y + height, trust]] if width and height else []


def random_page(side: int, photos: Sequence[np.ndarray], rng: np.random.Generator) -> View:
    paper = colour(rng) if rng.random() < 0.2 else np.full(3, 255 - rng.uniform(0, 1) ** 3 * 50)
    pixels, ink = flat((side, side), paper), np.zeros((side, side), np.uint8)
    pitch, margin, columns = log_uniform(4, 26, rng), int(rng.integers(4, side // 7)), int(rng.choice([1, 1, 2, 3]))
    least_gap, margin_of_parts = 0.22 if rng.random() < _WORD_SHARE else 0.8, rng.uniform(0, 4) * OUTWARDS
    # Exports often stretch a page to a square.
    squeeze = log_uniform(0.55, 1.25, rng)
    objects: list[list[float]] = []
    step = (side - margin) // columns
    for column in range(columns):
        top = int(rng.integers(2, side // 6))
        while top < side - 2 * pitch:
            kind = rng.choice([*_TEXTS, "figure"], p=[0.22, 0.3, 0.17, 0.18, 0.13])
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
                full_width = max(4 * WORD_HEIGHT, int(width * WORD_HEIGHT / line_height * squeeze))
                text = _TEXTS[kind](full_width, lines, rng)
                ink[area] = resize_smoothly(text, (width, height))
                objects += _bounds(ink[area], left, top, 0.5 if kind == "form" else 1)
                if line_height >= _LEGIBLE and kind != "heading":
                    scale = (width / full_width, height / len(text)) * 2
                    parts = (_parts(text, least_gap) + margin_of_parts) * scale + (left, top) * 2
                    objects += [[*part, _PART_TRUST] for part in parts.clip(0, side)]
            top += height + int(pitch * rng.uniform(0.7, 3))
    weights = np.minimum(ink * np.float32(rng.uniform(1, 1.8) / 255), 1)
    pen = flat((side, side), np.full(3, rng.uniform(0, 50) if paper.mean() > 110 else 235))
    return View(cv2.blendLinear(pen, pixels, weights, 1 - weights), np.reshape(objects, (-1, 5)), np.zeros((0, 4)))
