"""Spares the decoder the parts of a progressive JPEG that a small picture does not show. See ITU-T T.81, annex B."""

import re

_START_OF_SCAN, _PROGRESSIVE_FRAME, _END_OF_IMAGE = 0xDA, 0xC2, 0xD9
# Not a stuffed zero, a restart marker or a fill byte, which can all be part of a scan.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def _is_detail(scan: bytes, frame: bytes) -> bool:
    """Whether the scan's header names only a full-resolution component's finer coefficients."""
    sampling = {frame[start]: divmod(frame[start + 1], 16) for start in range(6, len(frame) - 2, 3)}
    finest = tuple(map(max, zip(*sampling.values(), strict=True)))
    first_coefficient, refines = scan[-3], scan[-1] >> 4
    # The first pass over the lowest frequencies stays: without it libjpeg would blur the picture to hide its blocks.
    return sampling.get(scan[1]) == finest and (first_coefficient > 1 or (first_coefficient == 1 and refines > 0))


def without_detail(data: bytes) -> bytes:
    """A JPEG that has the same pixels at 1/8 size, where a block of 8 x 8 is only its mean."""
    kept: list[bytes] = []
    frame, position, kept_from = b"", 2, 0
    while marker := _MARKER.search(data, position):
        kind, start = marker[0][1], marker.end()
        if kind == _END_OF_IMAGE:
            return b"".join([*kept, data[kept_from:start]])
        position = start + int.from_bytes(data[start : start + 2])
        header = data[start + 2 : position]
        if kind == _PROGRESSIVE_FRAME:
            frame = header
        elif kind == _START_OF_SCAN:
            if not frame:
                break
            if len(header) == 6 and _is_detail(header, frame) and (following := _MARKER.search(data, position)):
                kept.append(data[kept_from : marker.start()])
                kept_from = position = following.start()
    # Not progressive, or truncated, which is for the decoder to find.
    return data
