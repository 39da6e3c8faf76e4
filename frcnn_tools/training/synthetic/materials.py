"""What scenes are painted with: colours, textures and text. Images are uint8 BGR (H, W, 3)."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...files.images import resize_smoothly

Size = tuple[int, int]  # width and height
_ALPHABETS = ("eeeaaattoonniissrrhhldcumfpgwybvk", "ABCDEFGHKLMNOPRSTUWXY", "0123456789012345678901234567890.,-")
_WORDS_AN_ALPHABET = 150
WORD_HEIGHT = 32


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def colour(rng: np.random.Generator) -> np.ndarray:
    """(3,), more often dull than vivid."""
    return np.asarray(rng.uniform(0, 255) + rng.normal(0, log_uniform(8, 110, rng), 3)).clip(0, 255)


def flat(size: Size, bgr: np.ndarray) -> np.ndarray:
    return cv2.repeat(np.tile(bgr.astype(np.uint8), (1, size[0], 1)), size[1], 1)


def clouds(size: Size, cells: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise (H, W), float32 with a spread of about 1, that has about `cells` blobs across."""
    rows, columns = (max(2, round(cells * log_uniform(0.5, 2, rng))) for _ in range(2))
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), size, interpolation=cv2.INTER_CUBIC)


def shaded(pixels: np.ndarray, shade: np.ndarray) -> np.ndarray:
    """Adds `shade` (H, W) to every channel."""
    return cv2.add(pixels, cv2.cvtColor(shade, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)


def photo_patch(photos: Sequence[np.ndarray], size: Size, most: float, rng: np.random.Generator) -> np.ndarray:
    """A part of one of the photos, at `most` that share of its sides."""
    photo = photos[int(rng.integers(len(photos)))]
    share = log_uniform(0.06, most, rng)
    height, width = (max(2, int(side * share)) for side in photo.shape[:2])
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    return resize_smoothly(photo[top : top + height, left : left + width], size)


@cache
def words(alphabet: int) -> list[np.ndarray]:
    """The ink (WORD_HEIGHT, W) of some made-up words: lower case, capitals or numbers."""
    rng, font, inks = np.random.default_rng(alphabet), ImageFont.load_default(WORD_HEIGHT - 6), []
    for _ in range(_WORDS_AN_ALPHABET):
        text = "".join(rng.choice(list(_ALPHABETS[alphabet]), rng.integers(2, 9)))
        image = Image.new("L", (int(font.getlength(text)) + 2, WORD_HEIGHT))
        ImageDraw.Draw(image).text((1, 0), text, 255, font, stroke_width=0.3)
        inks.append(np.asarray(image))
    return inks


def text_line(length: int, alphabet: int, rng: np.random.Generator) -> np.ndarray:
    """Ink (WORD_HEIGHT, length)."""
    line, start, choices = np.zeros((WORD_HEIGHT, length), np.uint8), 0, words(alphabet)
    while start == 0 or start < length - WORD_HEIGHT:
        word = choices[rng.integers(len(choices))][:, : length - start]
        line[:, start : start + word.shape[1]] = word
        start += word.shape[1] + WORD_HEIGHT // 4
    return line
