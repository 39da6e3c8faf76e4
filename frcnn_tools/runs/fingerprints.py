"""Short texts that tell whether the inputs of a stored result are still the same."""

import os
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64, xxh32_hexdigest

from .. import limits
from ..files.paths import StrPath

# An edit of their pixels all but surely changes their length, and an edit of their orientation changes their start.
_COMPRESSED = (".jpg", ".jpeg", ".png")
_START_BYTES = 1 << 12
_CHUNK_BYTES = 1 << 18


def _outline(size: int, start: bytes) -> str:
    """The part of a fingerprint that takes one small read."""
    return f"{size}-{xxh32_hexdigest(start)}-"


def fingerprint(path: StrPath) -> str | None:
    """The file's length, and hashes of its start and of all of it. A copy has the same. None if it cannot be read."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.MAX_IMAGE_BYTES:
                return None
            hasher = xxh3_64(start := file.read(_START_BYTES))
            for _ in range(len(start), size, _CHUNK_BYTES):
                hasher.update(file.read(min(size, _CHUNK_BYTES)))
            return _outline(size, start) + hasher.hexdigest()
    except (OSError, ValueError):
        return None


def fingerprint_of(data: bytes) -> str:
    """`fingerprint`, for a file that has been read already."""
    return _outline(len(data), data[:_START_BYTES]) + xxh3_64(data).hexdigest()


def has_changed(path: str, recorded: str, recorded_by_ns: int) -> bool:
    """Whether the image differs from the one whose fingerprint was `recorded`. One that is missing does not.

    Reading a whole dataset would take longer than most commands do. So the rest of a compressed image is not read if
    it has its old length and start, and has not been touched since the time `recorded_by_ns`.
    """
    try:
        with open(path, "rb", buffering=0) as file:
            status, start = os.fstat(file.fileno()), file.read(_START_BYTES)
    except (OSError, ValueError):
        return False
    if not recorded.startswith(_outline(status.st_size, start)):
        return True
    if path.lower().endswith(_COMPRESSED) and max(status.st_mtime_ns, status.st_ctime_ns) < recorded_by_ns:
        return False
    return fingerprint(path) not in (recorded, None)


def digest(*parts: object) -> str:
    """16 hex digits that change with any part: arrays by their content, and other values by their `repr`."""
    return digest_all(parts)


def digest_all(parts: Iterable[object]) -> str:
    """`digest` of more parts than should be held at once."""
    hasher = xxh3_64()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode() + part.tobytes())
        else:
            hasher.update(f"{part!a}\n".encode())
    return hasher.hexdigest()
