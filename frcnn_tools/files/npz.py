"""Writes .npz files straight from the arrays' memory.

`np.savez` copies each array twice, stamps the time into the file, and spends as long on its checksum as on writing.
"""

import io
import struct
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
from zlib_ng.zlib_ng import crc32

# From the ZIP specification (APPNOTE 4.3.7, 4.3.12 and 4.3.16). Without ZIP64, sizes and offsets have 32 bits.
MAX_BYTES = 2**32 - 2**16
_VERSION = 20
_FIRST_OF_1980 = 0x21


def write_npz(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    directory, offset = b"", 0
    for key, array in arrays.items():
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        stream = io.BytesIO()
        description = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(stream, description)
        name, header = f"{key}.npy".encode(), stream.getvalue()
        size = len(header) + len(data)
        shared = struct.pack(
            "<5H3I2H", _VERSION, 0, 0, 0, _FIRST_OF_1980, crc32(data, crc32(header)), size, size, len(name), 0
        )
        directory += b"PK\1\2" + struct.pack("<H", _VERSION) + shared + struct.pack("<3H2I", 0, 0, 0, 0, offset) + name
        offset += file.write(b"PK\3\4" + shared + name + header) + file.write(data)
    file.write(directory + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, len(arrays), len(arrays), len(directory), offset, 0))
