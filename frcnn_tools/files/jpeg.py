"""Decodes JPEGs with libjpeg-turbo, whose warnings tell lost picture data from harmless faults. See ITU-T T.81."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAME, _HUFFMAN_TABLES, _END_OF_IMAGE, _SCAN = (0xC0, 0xC1), 0xC2, 0xC4, 0xD9, 0xDA
_ALL_COEFFICIENTS = b"\x00\x3f\x00"
# Not a stuffed zero, a restart marker or a fill byte, which can all be part of a scan.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_ODD_METADATA = re.compile("unknown JFIF revision|Unknown Adobe color transform|bad ICC marker")
_HOLE = bytes(64)
# Padding and text use few byte values, and compressed data nearly all.
_MOST_STRAY_VALUES = 128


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
    """A JPEG that has the same pixels at 1/8 size, where a block of 8 x 8 is only its mean."""
    kept, frame = [_START], b""
    for kind, start, header, end in _segments(data):
        if kind in _SEQUENTIAL_FRAMES:
            return data
        if kind == _PROGRESSIVE_FRAME:
            frame = header
        if not (kind == _SCAN and len(header) == 6 and frame and _is_detail(header, frame)):
            kept.append(data[start:end])
    return b"".join(kept)


def _first_symbols(tables: bytes) -> Iterator[bytes]:
    """What a code of only zero bits means, in each Huffman table of a segment."""
    while len(tables) > 17:
        yield tables[17:18]
        tables = tables[17 + sum(tables[1:17]) :]


def _has_hole(data: bytes, segments: list[_Segment]) -> bool:
    """Whether part of a sequential JPEG's scan was zeroed. Such data decodes, often with no warning.

    An encoder writes a run of zeros only for a flat area, and only if zero bits mean "no change" in all its tables.
    """
    tables = (segment.header for segment in segments if segment.kind == _HUFFMAN_TABLES)
    if all(symbol == b"\0" for table in tables for symbol in _first_symbols(table)):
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


def decode_jpeg(data: bytes, width: int, height: int, reduction: int, progressive: bool) -> np.ndarray:
    """uint8 BGR (H, W, 3), at 1 / `reduction` (1, 2, 4 or 8) of the stored size. Raises ValueError if data is lost."""
    decode = partial(
        simplejpeg.decode_jpeg, colorspace="BGR", min_width=-(-width // reduction), min_height=-(-height // reduction)
    )
    if reduction == 8:
        data = without_detail(data)
    pixels: np.ndarray
    try:
        pixels, used = decode(data), data
    except ValueError as first_fault:
        segments = list(_segments(data))
        ended = bool(segments) and segments[-1].kind == _END_OF_IMAGE
        # Any scan could be a progressive JPEG's last, so only its end marker shows that it is whole.
        if progressive and not ended:
            raise first_fault from None
        used = data = _tidied(data, segments, not progressive)
        try:
            pixels = decode(data)
        except ValueError as fault:
            if stray := _STRAY_BYTES.search(str(fault)):
                count, at_end = int(stray[1]), int(stray[2], 16) == _END_OF_IMAGE
                used = data[: -count - len(_END)] if at_end else data
                # After damage the decoder loses its place, and what it has left over is picture data.
                harmless = (len(set(data[len(used) :])) if at_end else count) <= _MOST_STRAY_VALUES
            else:
                harmless = bool(_ODD_METADATA.search(str(fault)))
            if not (harmless and ended):
                raise
            pixels = decode(data, strict=False)
    if not progressive and _HOLE in used and _has_hole(used, list(_segments(used))):
        raise ValueError("part of it is zeroed")
    return pixels
