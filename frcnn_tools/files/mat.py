"""Streams a cell array into a level 5 MAT-file. `scipy.io.savemat` needs all of it in memory, and stamps the time."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

# Data types and array classes, from MathWorks' "MAT-File Format".
_INT8, _INT32, _UINT32, _DOUBLE, _MATRIX = 1, 5, 6, 9, 14
_CELL_CLASS, _DOUBLE_CLASS = 1, 6
_HEADER = b"MATLAB 5.0 MAT-file, written by frcnn".ljust(116) + bytes(8) + b"\0\1IM"
# The format could hold 2^32 bytes in a variable, but MATLAB reads only up to 2^31.
MAX_BYTES = 2**31 - 2**16


def _element(kind: int, data: bytes) -> bytes:
    return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)


def _array_start(array_class: int, shape: tuple[int, ...], name: str, content_bytes: int) -> bytes:
    description = (
        _element(_UINT32, struct.pack("<2I", array_class, 0))
        + _element(_INT32, struct.pack("<2i", *shape))
        + _element(_INT8, name.encode())
    )
    return struct.pack("<2I", _MATRIX, len(description) + content_bytes) + description


def write_cell_array(file: BinaryIO, name: str, matrices: Iterable[np.ndarray]) -> None:
    """A file of one variable: a 1 x N cell array of 2-D double matrices. Raises OverflowError past MAX_BYTES."""
    file.write(_HEADER + _array_start(_CELL_CLASS, (1, 0), name, 0))
    count = size = 0
    for matrix in matrices:
        values = _element(_DOUBLE, matrix.astype("<f8").tobytes("F"))
        size += file.write(_array_start(_DOUBLE_CLASS, matrix.shape, "", len(values)) + values)
        count += 1
        if size > MAX_BYTES:
            raise OverflowError
    file.seek(len(_HEADER))
    file.write(_array_start(_CELL_CLASS, (1, count), name, size))
