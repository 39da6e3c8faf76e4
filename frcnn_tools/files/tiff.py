"""Reads TIFFs' tags, and the layouts of scientific and satellite images, which OpenCV refuses or scrambles."""

import io
from typing import IO, NamedTuple

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from .. import limits
from ..errors import ImageError
from .paths import StrPath
from .pixels import array_to_bgr

_ALPHA = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}  # another extra sample is a band, such as infrared


class TiffLayout(NamedTuple):
    width: int  # as stored
    height: int
    orientation: int
    deep: bool
    alpha: bool
    frames: int
    bands: bool  # needs `decode_bands`


def read_layout(file: IO[bytes]) -> TiffLayout:
    with tifffile.TiffFile(file, name="image") as tiff:
        page, pages = tiff.pages.first, tiff.pages
        deep, samples = max(np.atleast_1d(page.bitspersample)) > 8, page.samplesperpixel
        alpha = bool(_ALPHA.intersection(page.extrasamples))
        grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        bands = (
            (grey and samples - alpha > 1)
            or (page.photometric == PHOTOMETRIC.RGB and samples > 4)
            or (deep and samples > 1 and (grey or page.planarconfig == PLANARCONFIG.SEPARATE))
            or (deep and page.photometric == PHOTOMETRIC.MINISWHITE)
            or (page.sampleformat == SAMPLEFORMAT.IEEEFP and page.bitspersample == 16)
        )
        others = (pages.get(index).aspage() for index in range(1, len(pages)))
        frames = 1 + sum(not (other.is_reduced or other.is_mask) for other in others)
        orientation = page.tags.valueof("Orientation", 1)
        orientation = int(orientation) if orientation in range(1, 9) else 1
        return TiffLayout(page.imagewidth, page.imagelength, orientation, bool(deep), alpha, frames, bool(bands))


def decode_bands(data: bytes, path: StrPath) -> np.ndarray:
    """uint8 BGR (H, W, 3), as stored, from the first three bands as red, green and blue, or else the first as grey."""
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        if page.nbytes > limits.MAX_DECODED_BYTES:
            raise ImageError(f"{path}: its bands are over the limit of {limits.MAX_DECODED_BYTES >> 30} GiB")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.predictor not in tifffile.TIFF.UNPREDICTORS:
            raise ImageError(f"{path}: reading this TIFF's compressed bands needs a package: pip install imagecodecs")
        planes, _, height, width, interleaved = page.shaped
        values = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1).reshape(height, width, planes * interleaved)
        alpha = [-1] if page.extrasamples and page.extrasamples[-1] in _ALPHA else []
        colours = [2, 1, 0] if values.shape[2] - len(alpha) >= 3 else [0]
        pixels = array_to_bgr(values[..., colours + alpha])
        return ~pixels if page.photometric == PHOTOMETRIC.MINISWHITE else pixels
