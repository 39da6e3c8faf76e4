"""Arrays as JSON text. With thousands of boxes an image, a general encoder would cost as much as the network."""

import numpy as np

_ZERO = ord("0")


def boxes_json(boxes: np.ndarray) -> bytes:
    """Boxes (N, 4), with no negative value, as a list of lists, to two decimals."""
    if not len(boxes):
        return b"[]"
    hundredths = np.rint(boxes.astype(np.float64).ravel() * 100)
    largest = int(hundredths.max())
    left, places = hundredths.astype(np.min_scalar_type(largest)), max(len(str(largest)), 3)
    # A column of characters for each number, such as `[12.50],`. Where it needs none there is a NUL, dropped below.
    text = np.zeros((places + 4, len(left)), np.uint8)
    text[0, ::4], text[-5], text[-2, 3::4], text[-1] = ord("["), ord("."), ord("]"), ord(",")
    for place, row in enumerate((-3, -4, *range(places - 2, 0, -1))):
        higher = left // 10
        text[row] = left - 10 * higher + _ZERO
        if place > 2:
            text[row] *= left > 0
        left = higher
    return b"[" + text.T.tobytes().translate(None, b"\0")[:-1] + b"]"


def short_floats(values: np.ndarray) -> list[float]:
    """float32 (N,) as floats of few digits that read back as the same float32: 0.9, and not 0.8999999761581421."""
    exact = values.astype(np.float64)
    scale = 10 ** (6 - np.floor(np.log10(np.abs(exact), out=np.zeros_like(exact), where=exact != 0)))
    seven_digits, nine_digits = (np.rint(exact * factor) / factor for factor in (scale, 100 * scale))
    return list(np.where(seven_digits.astype(np.float32) == values, seven_digits, nine_digits).tolist())
