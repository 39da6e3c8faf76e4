"""Short texts that tell whether the inputs of a stored result are still the same."""

import os
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64

from .. import limits
from ..files.paths import StrPath

# Any change of their pixels all but surely changes their length.
_COMPRESSED = (".jpg", ".jpeg", ".png")
_CHUNK_BYTES = 1 << 18


def fingerprint(path: StrPath) -> str | None:
    """The file's length and a hash of all its bytes, so a copy has the same one. None if it cannot be read."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.MAX_IMAGE_BYTES:
                return None
            hasher = xxh3_64()
            for _ in range(0, size, _CHUNK_BYTES):
                hasher.update(file.read(min(size, _CHUNK_BYTES)))
            return f"{size}-{hasher.hexdigest()}"
    except (OSError, ValueError):
        return None


def fingerprint_of(data: bytes) -> str:
    """`fingerprint`, for a file that has been read already."""
    return f"{len(data)}-{xxh3_64(data).hexdigest()}"


def has_changed(path: str, recorded: str, recorded_by_ns: int) -> bool:
    """Whether the image differs from the one whose fingerprint was `recorded`. One that is missing does not.

    Reading a whole dataset would take longer than most commands do. So a compressed image is not read if it has its
    old length, and has not been touched since the time `recorded_by_ns`.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return False
    if not recorded.startswith(f"{status.st_size}-"):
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
