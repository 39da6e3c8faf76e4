"""How blobs are stored: the order of their axes, and the type of their pixels. Axes: B images, H, W, C channels."""

from enum import StrEnum
from typing import NoReturn

import numpy as np

from ..errors import SettingError

Blobs = dict[str, np.ndarray]


class _Choice(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise SettingError(f"the {cls.__name__.lower()} is {' or '.join(cls)}, not {value!r}")


class Layout(_Choice):
    NHWC = "nhwc"
    NCHW = "nchw"

    def arrange(self, blob: np.ndarray) -> np.ndarray:
        """A blob (B, H, W, C) in this layout."""
        return blob if self is Layout.NHWC else np.ascontiguousarray(blob.transpose(0, 3, 1, 2))

    def as_nhwc(self, blob: np.ndarray) -> np.ndarray:
        """A view (B, H, W, C) of a blob in this layout."""
        return blob if self is Layout.NHWC else blob.transpose(0, 2, 3, 1)


class Dtype(_Choice):
    FLOAT32 = "float32"
    FLOAT16 = "float16"
    UINT8 = "uint8"  # the pixel means are still in it
