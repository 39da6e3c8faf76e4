"""Finds a font for a word: the one that comes with Matplotlib or, for scripts that it lacks, one of the system's."""

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec

from PIL import ImageFont

_STYLED = re.compile("bold|italic|oblique|light|thin|black|medium|serif|mono", re.IGNORECASE)
# It claims every letter, and draws each as a box.
_PLACEHOLDERS = "lastresort"


@cache
def usual_font() -> str:
    """Has Latin, Greek, Cyrillic, Arabic and Hebrew. Importing Matplotlib would take longer than a small gallery."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return os.path.join(os.path.dirname(spec.origin), "mpl-data/fonts/ttf/DejaVuSans.ttf")


@cache
def _system_fonts() -> list[str]:
    """Plain faces first."""
    from matplotlib.font_manager import findSystemFonts

    files = [file for file in findSystemFonts() if _PLACEHOLDERS not in file.lower()]
    return sorted(files, key=lambda file: (len(_STYLED.findall(os.path.basename(file))), file))


@cache
def letters_of(font: str) -> str:
    """Empty if the file is damaged or has only bitmaps, which cannot be scaled."""
    from matplotlib.ft2font import FT2Font

    try:
        ImageFont.truetype(font)
        return "".join(map(chr, FT2Font(font).get_charmap()))
    except (OSError, RuntimeError, ValueError):
        return ""


def _fonts() -> Iterator[str]:
    yield usual_font()
    yield from _system_fonts()


@lru_cache(4096)
def font_for(word: str) -> str | None:
    """The file of a font that has all of the word's letters."""
    if word.isascii():
        return usual_font()
    return next((font for font in _fonts() if all(letter in letters_of(font) for letter in word)), None)
