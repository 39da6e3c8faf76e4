"""Writes protocol 2 pickles that name only public constructors.

`pickle.dump` names `numpy._core` and `scipy.sparse._csr`, which old versions lack, and keeps all that it has written
in memory.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np


@dataclass
class Call:
    """Loads as `module.name(*arguments)`."""

    module: str
    name: str
    arguments: tuple[Any, ...]


@dataclass
class Shared:
    """A value that is stored once, however often it appears. A pickle may have one."""

    value: Any
    written: bool = False


@dataclass
class Pairs:
    """Keys and values that are streamed, and load as a dict."""

    pairs: Iterator[tuple[Any, Any]]

    def items(self) -> Iterator[tuple[Any, Any]]:
        return self.pairs


def _write(value: Any, file: BinaryIO) -> None:
    if isinstance(value, np.ndarray):
        # Protocol 2 has no bytes. A bytearray, unlike bytes, leaves the array writable.
        data = Call("_codecs", "encode", (value.tobytes().decode("latin-1"), "latin1"))
        value = Call("numpy", "ndarray", (value.shape, value.dtype.str, Call("__builtin__", "bytearray", (data,))))
    if isinstance(value, Call):
        file.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        _write(value.arguments, file)
        file.write(pickle.REDUCE)
    elif isinstance(value, Shared):
        if not value.written:
            _write(value.value, file)
        file.write((pickle.BINGET if value.written else pickle.BINPUT) + b"\x01")
        value.written = True
    elif isinstance(value, str):
        text = value.encode("utf-8", "surrogatepass")
        file.write(pickle.BINUNICODE + len(text).to_bytes(4, "little") + text)
    elif isinstance(value, tuple):
        file.write(pickle.MARK)
        for item in value:
            _write(item, file)
        file.write(pickle.TUPLE)
    elif isinstance(value, dict | Pairs):
        file.write(pickle.EMPTY_DICT)
        for key, item in value.items():
            _write(key, file)
            _write(item, file)
            file.write(pickle.SETITEM)
    elif isinstance(value, list | Iterator):
        file.write(pickle.EMPTY_LIST)
        for item in value:
            _write(item, file)
            file.write(pickle.APPEND)
    else:
        file.write(pickle.dumps(value, 2)[2:-1])


def dump_pickle(value: Any, file: BinaryIO) -> None:
    """Writes numbers, text, arrays, Calls and containers of them. An iterator is streamed, and loads as a list."""
    file.write(pickle.PROTO + b"\x02")
    _write(value, file)
    file.write(pickle.STOP)
