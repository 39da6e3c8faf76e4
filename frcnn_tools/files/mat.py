"""Streams a cell array of matrices to and from a level 5 MAT-file.

SciPy holds a whole variable as doubles, which is several times the size of a compressed file, and stamps the time.
"""

import io
import math
import struct
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from .. import limits

# Data types and array classes, from MathWorks' "MAT-File Format".
_INT8, _INT32, _UINT32, _DOUBLE, _MATRIX, _COMPRESSED = 1, 5, 6, 9, 14, 15
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CELL_CLASS, _DOUBLE_CLASS = 1, 6
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX_FLAG = 0x800
_HEADER = b"MATLAB 5.0 MAT-file, written by frcnn".ljust(116) + bytes(8) + b"\0\1IM"
# The format could hold 2^32 bytes in a variable, but MATLAB reads only up to 2^31.
MAX_BYTES = 2**31 - 2**16
_CHUNK_BYTES = 1 << 16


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


class _Inflated(io.RawIOBase):
    """The content of the compressed element that `file` stands at."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib_ng.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not (data or self._inflater.eof):
            packed = self._inflater.unconsumed_tail or self._file.read(_CHUNK_BYTES)
            try:
                data = self._inflater.decompress(packed, len(buffer))
            except zlib_ng.error:  # type: ignore[misc]
                raise ValueError("its compressed data is damaged") from None
            if not (packed or data):
                raise ValueError("it is truncated")
        buffer[: len(data)] = data
        return len(data)


class _Reader(NamedTuple):
    stream: BinaryIO
    byte_order: str

    def take(self, count: int) -> bytes:
        if count > limits.MAX_JSON_LINE_BYTES:
            raise ValueError(f"a cell is over the limit of {limits.MAX_JSON_LINE_BYTES >> 20} MiB")
        if len(data := self.stream.read(count)) < count:
            raise ValueError("it is truncated")
        return data

    def tag(self) -> tuple[int, int]:
        """The next element's data type and its length in bytes."""
        return struct.unpack(f"{self.byte_order}2I", self.take(8))

    def numbers(self) -> np.ndarray:
        """The next element's. Up to four bytes of them may share the tag."""
        tag = self.take(8)
        kind, size = struct.unpack(f"{self.byte_order}2I", tag)
        data = tag[4 : 4 + (kind >> 16)] if kind >> 16 else self.take(size + -size % 8)[:size]
        # Text types, which a name may have, pass as bytes.
        return np.frombuffer(data, self.byte_order + _DTYPES.get(kind & 0xFFFF, "u1"))

    def array_start(self) -> tuple[int, list[int], str]:
        """Its class with its flags, its shape and its name."""
        flags, shape, name = self.numbers(), self.numbers(), self.numbers()
        return int(flags[:1].sum()), shape.astype(int).tolist(), name.tobytes().decode("latin-1")

    def matrix(self) -> np.ndarray:
        if not self.tag()[1]:
            return np.zeros((0, 0))
        flags, shape, _ = self.array_start()
        if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX_FLAG:
            raise ValueError("a cell is not a matrix of real numbers")
        return self.numbers().reshape(shape, order="F")


def _variables(file: BinaryIO) -> Iterator[tuple[int, list[int], str, _Reader]]:
    """Each one's `array_start`, and a reader of its content."""
    end = file.seek(0, io.SEEK_END)
    file.seek(len(_HEADER) - 2)
    outer = _Reader(file, ">" if file.read(2) == b"MI" else "<")
    while file.tell() < end:
        kind, size = outer.tag()
        following, inner = file.tell() + size, outer
        if kind == _COMPRESSED:
            inner = outer._replace(stream=io.BufferedReader(_Inflated(file), _CHUNK_BYTES))
            inner.tag()
        yield *inner.array_start(), inner
        file.seek(following)


def variable_names(file: BinaryIO) -> list[str]:
    return [name for _, _, name, _ in _variables(file)]


def read_cell_array(file: BinaryIO, name: str) -> Iterator[np.ndarray]:
    """The matrices in MATLAB's order, as they are stored. Raises ValueError, with the cause."""
    for flags, shape, found, reader in _variables(file):
        if found == name and flags & 0xFF == _CELL_CLASS:
            for _ in range(math.prod(shape)):
                yield reader.matrix()
            # The checksum of compressed data comes last.
            reader.stream.read(1)
            return
    raise ValueError(f"it has no cell array named {name}")
