"""Turns a label into pixels. Its fonts come with our dependencies, so a picture is the same on any machine."""

import os
import threading
import unicodedata
from functools import cache, lru_cache
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import FrcnnError, printable

INK = (16, 16, 16)
LONGEST_LABEL = 48
_ALPHABETS = ("matplotlib", "mpl-data/fonts/ttf/DejaVuSans.ttf")
_EAST_ASIAN = ("noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf")  # has Chinese and Korean too
# A FreeType face serves one thread at a time.
_FONT_LOCK = threading.Lock()


@cache
def _font(package: str, file: str, size: int) -> ImageFont.FreeTypeFont:
    # Found without importing the package, which would take longer than a small gallery.
    spec = find_spec(package)
    if not (spec and spec.origin):
        raise FrcnnError(f"a label needs a font that is missing; run `pip install {package.replace('_', '-')}`")
    return ImageFont.truetype(os.path.join(os.path.dirname(spec.origin), file), size)


@lru_cache(1024)
def _word(text: str, color: tuple[int, ...], height: int) -> np.ndarray:
    text = unicodedata.normalize("NFC", printable(" ".join(text.split())))
    is_east_asian = any(unicodedata.east_asian_width(letter) in "WFH" for letter in text)
    with _FONT_LOCK:
        font = _font(*_EAST_ASIAN, round(0.8 * height)) if is_east_asian else _font(*_ALPHABETS, round(0.7 * height))
        margin = height // 8
        image = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, height), color)
        ImageDraw.Draw(image).text((margin, round(0.77 * height)), text, INK, font, "ls")
    return np.asarray(image)


def lettered(label: str, color: tuple[int, ...], height: int) -> np.ndarray:
    """uint8 (height, W, 3): the label on `color`. Words are cached, as labels repeat them far more than themselves."""
    label = label[:LONGEST_LABEL]
    # Other scripts may run from right to left.
    words = (label.isascii() and label.split()) or [label]
    return np.concatenate([_word(word, color, height) for word in words], 1)
