"""Turns a label into pixels."""

import threading
import unicodedata
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import printable
from .fonts import font_for, letters_of, usual_font

INK = (16, 16, 16)
LONGEST_LABEL = 48
_RIGHT_TO_LEFT = ("R", "AL")
# A FreeType face serves one thread at a time.
_FONT_LOCK = threading.Lock()
_sized_font = cache(ImageFont.truetype)


def _words(label: str) -> list[str]:
    """Each may need a font of its own. Text that runs from right to left stays whole, to keep its order."""
    words = printable(unicodedata.normalize("NFC", label)[:LONGEST_LABEL]).split()
    if not label.isascii() and any(unicodedata.bidirectional(letter) in _RIGHT_TO_LEFT for letter in label):
        return [" ".join(words)]
    return words or [" "]


def lacks_font(label: str) -> bool:
    return not label.isascii() and not all(map(font_for, _words(label)))


def _with_code_points(word: str) -> str:
    """A font draws the same box for every letter that it lacks, which would make all such names alike."""
    return "".join(letter if letter in letters_of(usual_font()) else f"U+{ord(letter):04X}" for letter in word)


@lru_cache(1024)
def _word_pixels(word: str, color: tuple[int, ...], height: int) -> np.ndarray:
    file = font_for(word)
    if file is None:
        file, word = usual_font(), _with_code_points(word)
    with _FONT_LOCK:
        # The usual font is large for its size.
        font, margin = _sized_font(file, round(height * (0.7 if file == usual_font() else 0.8))), height // 8
        image = Image.new("RGB", (round(font.getlength(word)) + 2 * margin, height), color)
        ImageDraw.Draw(image).text((margin, round(0.77 * height)), word, INK, font, "ls")
    return np.asarray(image)


@lru_cache(256)
def lettered(label: str, color: tuple[int, ...], height: int) -> np.ndarray:
    """uint8 (height, W, 3): the label on `color`. The array is shared, so it is not to be changed."""
    return np.concatenate([_word_pixels(word, color, height) for word in _words(label)], 1)
