"""Turns pixels of any depth and any channels into uint8 BGR. docs/images.md states the rules."""

import math

import cv2
import numpy as np
from PIL import Image, ImageOps

from .. import limits
from ..errors import ImageError

DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_MOST_SAMPLES = 1 << 18
_OUTLIER_SHARE = 0.001
_WHITE_16 = 65535
_NO_DATA_BELOW, _NO_DATA_ABOVE = -9999, 1e30


def _value_range(sample: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value, but for hot pixels and the values that mark missing data."""
    is_data = (sample != 0) & (sample != _WHITE_16) & (sample > _NO_DATA_BELOW) & (sample < _NO_DATA_ABOVE)
    if is_data.any():
        low, high = np.quantile(sample[is_data], (_OUTLIER_SHARE, 1 - _OUTLIER_SHARE))
        if span := high - low:
            sample = sample[(sample >= low - span) & (sample <= high + span)]
    return float(sample.min()), float(sample.max())


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    """The values to show as 0 and as 255: a usual scale's ends if the picture fills it, or else its own range."""
    step = math.ceil(math.sqrt(values.size / _MOST_SAMPLES))
    sample = values[::step, ::step].astype(np.float64).ravel()
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return 0, 1
    if values.dtype == np.uint16 and not (sample % 257).any():  # made from 8 bits
        return 0, _WHITE_16
    low, high = _value_range(sample)
    for white in (1, 255, _WHITE_16):
        if low >= 0 and white / 4 < high <= white and (high - low >= white / 8 or high == low):
            return 0, white
    return (low, high) if high > low else (low, low + 1)


def _eight_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    black, white = _black_and_white(values)
    if values.dtype == np.uint16 and (black, white) == (0, _WHITE_16):
        return np.asarray(values >> 8, np.uint8)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.subtract(values, black, dtype=np.result_type(values, np.float32))
        scaled *= 255 / (white - black)
    # Unlike `clip`, these also turn NaN into black.
    np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
    return np.asarray(np.rint(scaled, out=scaled), np.uint8)


def _over_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    # Programs that have no use for the channel, such as screen grabbers, leave it all zero.
    if alpha.min() == 255 or (not alpha.any() and colour.any()):
        return colour
    if alpha.dtype != np.uint8:
        opaque = next((white for white in (1, 255) if alpha.max() <= white), _WHITE_16)
        alpha = cv2.convertScaleAbs(alpha.astype(np.float32), alpha=255 / opaque)
    ink = cv2.multiply(cv2.bitwise_not(colour), cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    return cv2.bitwise_not(ink)


def array_to_bgr(array: np.ndarray) -> np.ndarray:
    """uint8 BGR (H, W, 3) from (H, W), or from (H, W, C) that is grey, grey and alpha, BGR or BGRA."""
    array = np.atleast_3d(array)
    channels = array.shape[2]
    colour = np.ascontiguousarray(_eight_bits(array[..., : 3 if channels >= 3 else 1]))
    if channels < 3:
        colour = cv2.cvtColor(colour, cv2.COLOR_GRAY2BGR)
    return _over_white(colour, np.ascontiguousarray(array[..., -1])) if channels in (2, 4) else colour


def pillow_to_bgr(image: Image.Image) -> np.ndarray:
    """uint8 BGR (H, W, 3), as stored."""
    if image.mode in DEEP_MODES:
        values = np.asarray(image)
        return array_to_bgr(values.astype(values.dtype.newbyteorder("="), copy=False))
    mode, order = ("RGBA", cv2.COLOR_RGBA2BGRA) if image.has_transparency_data else ("RGB", cv2.COLOR_RGB2BGR)
    return array_to_bgr(cv2.cvtColor(np.asarray(image if image.mode == mode else image.convert(mode)), order))


def as_bgr(image: Image.Image | np.ndarray, ignore_exif: bool = False) -> np.ndarray:
    """uint8 BGR (H, W, 3) from a user's PIL image or array, by the rules for files. Such an array is not copied."""
    if isinstance(image, Image.Image):
        width, height = image.size
    elif not isinstance(image, np.ndarray):
        raise ImageError(f"expected an image's path, a PIL image or a NumPy array, found a {type(image).__name__}")
    elif image.dtype.kind not in "biuf" or not (image.ndim == 2 or (image.ndim == 3 and 1 <= image.shape[2] <= 4)):
        raise ImageError(
            f"expected an image of numbers, (H, W) grey, (H, W, 3) BGR or (H, W, 4) BGRA, "
            f"found {image.dtype} {image.shape}"
        )
    else:
        height, width = image.shape[:2]
    if not 0 < width * height <= limits.MAX_IMAGE_PIXELS:
        raise ImageError(f"expected an image of 1 to {limits.MAX_IMAGE_PIXELS:,} pixels, found {width} x {height}")
    if isinstance(image, np.ndarray):
        return array_to_bgr(image)
    try:
        return pillow_to_bgr(image if ignore_exif else ImageOps.exif_transpose(image))
    except (OSError, ValueError, SyntaxError) as error:
        raise ImageError(f"{getattr(image, 'filename', '') or 'the PIL image'}: cannot be decoded: {error}") from None
