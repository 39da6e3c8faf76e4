"""Decodes JPEGs with libjpeg-turbo, whose warnings tell lost picture data from harmless faults. See ITU-T T.81."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from .pixels import pillow_to_bgr

_START, _END = b"\xff\xd8", b"\xff\xd9"
_PROGRESSIVE_FRAME, _HUFFMAN_TABLES, _END_OF_IMAGE, _SCAN = 0xC2, 0xC4, 0xD9, 0xDA
_ALL_COEFFICIENTS = b"\x00\x3f\x00"
# Not a stuffed zero, a restart marker or a fill byte, which can all be part of a scan.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_BEYOND_SIMPLEJPEG = re.compile("subsampling|unknown JFIF revision|Unknown Adobe color transform|bad ICC marker")
_HOLE = bytes(64)
# Padding and text use few byte values, and compressed data nearly all.
_MOST_STRAY_VALUES = 128
_MOST_STRAY_BYTES = 32  # elsewhere than at the end, where the warning does not say which they are


class _Segment(NamedTuple):
    kind: int
    start: int  # of its marker
    header: bytes
    end: int  # of its header or, for a scan, of its coded data


def _segments(data: bytes) -> Iterator[_Segment]:
    """As far as the end marker, which a truncated file lacks."""
    position = len(_START)
    while marker := _MARKER.search(data, position):
        kind, after = marker[0][1], marker.end()
        if kind == _END_OF_IMAGE:
            yield _Segment(kind, marker.start(), b"", after)
            return
        position = after + int.from_bytes(data[after : after + 2])
        header = data[after + 2 : position]
        if kind == _SCAN:
            following = _MARKER.search(data, position)
            position = following.start() if following else len(data)
        yield _Segment(kind, marker.start(), header, position)


def _is_detail(scan: bytes, frame: bytes) -> bool:
    """Whether the scan's header names only a full-resolution component's finer coefficients."""
    sampling = {frame[start]: divmod(frame[start + 1], 16) for start in range(6, len(frame) - 2, 3)}
    finest = tuple(map(max, zip(*sampling.values(), strict=True)))
    first_coefficient, refines = scan[-3], scan[-1] >> 4
    # The first pass over the lowest frequencies stays: without it libjpeg would blur the picture to hide its blocks.
    return sampling.get(scan[1]) == finest and (first_coefficient > 1 or (first_coefficient == 1 and refines > 0))


def without_detail(data: bytes) -> bytes:
    """A progressive JPEG that has the same pixels at 1/8 size, where a block of 8 x 8 is only its mean."""
    kept, frame = [_START], b""
    for kind, start, header, end in _segments(data):
        if kind == _PROGRESSIVE_FRAME:
            frame = header
        if not (kind == _SCAN and len(header) == 6 and frame and _is_detail(header, frame)):
            kept.append(data[start:end])
    return b"".join(kept)


def _zero_bits_end_a_block(tables: bytes) -> bool:
    """Whether, in each AC table of a segment, the first code, which is all zero bits, stands for the end of a block."""
    while len(tables) > 17:
        is_ac, code_counts, first_symbol = tables[0] >> 4, tables[1:17], tables[17]
        if is_ac and first_symbol:
            return False
        tables = tables[17 + sum(code_counts) :]
    return True


def _has_hole(data: bytes) -> bool:
    """Whether part of a sequential JPEG's scan was zeroed. Such data decodes, at times with no warning.

    An encoder writes a run of zeros only for a flat area, and only if its tables give empty blocks that code.
    """
    if _HOLE not in data:
        return False
    segments = list(_segments(data))
    if all(_zero_bits_end_a_block(header) for kind, _, header, _ in segments if kind == _HUFFMAN_TABLES):
        return False
    return any(_HOLE in data[start:end] for kind, start, _, end in segments if kind == _SCAN)


def _tidied(data: bytes, segments: list[_Segment], sequential: bool) -> bytes:
    """Without the faults that some cameras leave in headers. The decoder reports only the first fault that it meets."""
    parts = [_START]
    for kind, start, header, end in segments:
        if kind == _SCAN and sequential:
            coded = start + 4 + len(header)
            parts += data[start : coded - len(_ALL_COEFFICIENTS)], _ALL_COEFFICIENTS, data[coded:end]
        elif kind != _END_OF_IMAGE:
            parts.append(data[start:end])
    return b"".join([*parts, _END])


def _without_stray_bytes(data: bytes, warning: str) -> bytes:
    """The part of `data` that the decoder used. Raises ValueError if its warning means that picture data is lost."""
    if stray := _STRAY_BYTES.search(warning):
        # After damage the decoder loses its place, and what it has left over is picture data.
        count, before_end = int(stray[1]), int(stray[2], 16) == _END_OF_IMAGE
        used = data[: -count - len(_END)]
        if before_end and len(set(data[len(used) :])) <= _MOST_STRAY_VALUES:
            return used
        if count <= _MOST_STRAY_BYTES:
            return data
    raise ValueError(warning)


def _decode_faulty(data: bytes, decode: Callable[..., np.ndarray], progressive: bool) -> tuple[np.ndarray, bytes]:
    """For a file that the decoder objects to: its pixels, and the data that they came from."""
    segments = list(_segments(data))
    ended = bool(segments) and segments[-1].kind == _END_OF_IMAGE
    # Any scan could be a progressive JPEG's last, so only its end marker shows that it is whole.
    if progressive and not ended:
        raise ValueError("it has no end marker")
    data = _tidied(data, segments, not progressive)
    try:
        return decode(data), data
    except ValueError as fault:
        if not ended:
            raise
        if _BEYOND_SIMPLEJPEG.search(str(fault)):
            return pillow_to_bgr(JpegImageFile(io.BytesIO(data))), data
        used = _without_stray_bytes(data, str(fault))
        if progressive and used.endswith(_HOLE):
            raise ValueError("its last scans are zeroed") from None
        return decode(data, strict=False), used


def decode_jpeg(data: bytes, width: int, height: int, reduction: int, progressive: bool) -> np.ndarray:
    """uint8 BGR (H, W, 3), at least 1 / `reduction` (1, 2, 4 or 8) of the size. Raises ValueError if data is lost."""
    decode: Callable[..., np.ndarray] = partial(
        simplejpeg.decode_jpeg, colorspace="BGR", min_width=-(-width // reduction), min_height=-(-height // reduction)
    )
    used = without_detail(data) if progressive and reduction == 8 else data
    try:
        pixels = decode(used)
    except ValueError:
        pixels, used = _decode_faulty(data, decode, progressive)
    if not progressive and _has_hole(used):
        raise ValueError("part of it is zeroed")
    return pixels
