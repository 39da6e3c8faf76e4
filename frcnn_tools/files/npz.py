"""Writes and reads .npz files straight from and into the arrays' memory.

The reason is speed: `np.savez` and `np.load` copy each array on the way, and use a slower checksum.
"""

import io
import os
import struct
import zipfile
from collections.abc import Mapping
from functools import lru_cache
from typing import BinaryIO

import numpy as np
from zlib_ng.zlib_ng import crc32

from ..errors import FrcnnError
from .paths import StrPath

# From the ZIP specification (APPNOTE 4.3.7, 4.3.12 and 4.3.16). Without ZIP64, sizes and offsets have 32 bits.
MAX_BYTES = 2**32 - 2**16
_VERSION = 20
_FIRST_OF_1980 = 0x21
_LONGEST_HEADER = 4096
_ZERO_PAGE = bytes(4096)
_DAMAGE = (zipfile.BadZipFile, struct.error, ValueError, TypeError, NotImplementedError)


@lru_cache(maxsize=1024)
def _npy_header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def _write_sparsely(file: BinaryIO, data: memoryview) -> None:
    """Seeks over the zeros at either end. Anchors' weights are little else, and a hole takes no time and no room."""
    start, end, page = 0, len(data), len(_ZERO_PAGE)
    while end - start >= page and _ZERO_PAGE.startswith(data[start : start + page]):
        start += page
    while end - start >= page and _ZERO_PAGE.startswith(data[end - page : end]):
        end -= page
    file.seek(start, os.SEEK_CUR)
    file.write(data[start:end])
    file.seek(len(data) - end, os.SEEK_CUR)


def write_npz(file: BinaryIO, arrays: Mapping[str, np.ndarray], comment: bytes = b"") -> None:
    """`comment` is the ZIP archive's own, which NumPy passes over."""
    directory, offset = b"", 0
    for key, array in arrays.items():
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        name, header = f"{key}.npy".encode(), _npy_header(array.dtype, array.shape)
        size = len(header) + len(data)
        shared = struct.pack(
            "<5H3I2H", _VERSION, 0, 0, 0, _FIRST_OF_1980, crc32(data, crc32(header)), size, size, len(name), 0
        )
        directory += b"PK\1\2" + struct.pack("<H", _VERSION) + shared + struct.pack("<3H2I", 0, 0, 0, 0, offset) + name
        offset += file.write(b"PK\3\4" + shared + name + header) + len(data)
        _write_sparsely(file, data)
    totals = struct.pack("<4H2IH", 0, 0, len(arrays), len(arrays), len(directory), offset, len(comment))
    file.write(directory + b"PK\5\6" + totals + comment)


def read_comment(path: StrPath) -> bytes:
    """Empty if the file has none, or is no archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment
    except (OSError, *_DAMAGE):
        return b""


def _read_array(file: io.BufferedReader, member: zipfile.ZipInfo) -> np.ndarray:
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{member.filename} is compressed")
    file.seek(member.header_offset)
    signature, name_length, extra_length = struct.unpack("<4s22x2H", file.read(30))
    if signature != b"PK\3\4" or file.read(name_length) != member.filename.encode():
        raise ValueError(f"{member.filename} has lost its header")
    if file.seek(extra_length, os.SEEK_CUR) + member.file_size > os.fstat(file.fileno()).st_size:
        raise ValueError(f"{member.filename} is cut short")
    content = np.empty(member.file_size, np.uint8)
    file.readinto(content.data)
    if crc32(content.data) != member.CRC:
        raise ValueError(f"{member.filename} fails its checksum")
    header = io.BytesIO(content[:_LONGEST_HEADER].tobytes())
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    return content[header.tell() :].view(dtype).reshape(shape, order="F" if fortran_order else "C")


def read_npz(path: StrPath) -> dict[str, np.ndarray]:
    """The arrays of an uncompressed file, each held to its checksum."""
    try:
        with open(path, "rb") as file, zipfile.ZipFile(file) as archive:
            arrays = {member.filename.removesuffix(".npy"): _read_array(file, member) for member in archive.infolist()}
            if file.read(4) != b"PK\1\2":
                raise ValueError("its directory does not list all that it holds")
            return arrays
    except OSError as error:
        raise FrcnnError(f"{path}: {error.strerror}") from None
    except _DAMAGE as error:
        raise FrcnnError(f"{path} is damaged: {error}") from None
