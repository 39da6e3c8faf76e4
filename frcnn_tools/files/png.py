"""Checks a PNG's picture data, and leaves out the rest, about which libpng would print warnings that name no file."""

from zlib_ng.zlib_ng import crc32

_SIGNATURE_BYTES = 8
_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def picture_chunks(data: bytes) -> bytes:
    """A PNG with the same first frame. Raises ValueError if a checksum fails or the end is missing."""
    view, start = memoryview(data), _SIGNATURE_BYTES
    kept = [view[:start]]
    while start < len(data):
        # A chunk is its content's length, its kind, the content, and a checksum of those last two.
        kind, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(view[start : start + 4])
        if not kind.isalpha():
            break
        if kind in _PICTURE_CHUNKS:
            if crc32(view[start + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
                break
            kept.append(view[start:end])
        if kind == b"IEND":
            return b"".join(kept)
        start = end
    raise ValueError("a chunk is damaged or missing")
