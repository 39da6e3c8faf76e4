"""Writes protocol 2 pickles that name only public constructors.

`pickle.dump` names `numpy._core` and `scipy.sparse._csr`, which old versions lack, and keeps all that it has written
in memory.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

_CLOSING = pickle.TUPLE + pickle.REDUCE


@dataclass
class Call:
    """Loads as `module.name(*arguments)`."""

    module: str
    name: str
    arguments: tuple[Any, ...]


@dataclass(eq=False)
class Shared:
    """A value that is stored once, however often it appears."""

    value: Any


@dataclass
class Pairs:
    """Keys and values that are streamed, and load as a dict."""

    pairs: Iterator[tuple[str, Any]]

    def items(self) -> Iterator[tuple[str, Any]]:
        return self.pairs


def _text(value: str) -> bytes:
    text = value.encode("utf-8", "surrogatepass")
    return pickle.BINUNICODE + len(text).to_bytes(4, "little") + text


def _plain(value: float | tuple[int, ...] | None) -> bytes:
    return pickle.dumps(value, 2)[2:-1]


class _Pickler:
    def __init__(self, file: BinaryIO) -> None:
        self._emit = file.write
        self._references: dict[bytes | Shared, bytes] = {}

    def _remember(self, key: bytes | Shared) -> bytes:
        # `_plain` uses slot 0.
        slot = (len(self._references) + 1).to_bytes(4, "little")
        self._references[key] = pickle.LONG_BINGET + slot
        return pickle.LONG_BINPUT + slot

    def _once(self, opcodes: bytes) -> bytes:
        """Later uses refer to the first, which makes the file smaller, and what is loaded from it too."""
        return self._references.get(opcodes) or opcodes + self._remember(opcodes)

    def _global(self, module: str, name: str) -> bytes:
        return self._once(pickle.GLOBAL + f"{module}\n{name}\n".encode())

    def _opening(self, module: str, name: str) -> bytes:
        return self._global(module, name) + pickle.MARK

    def _write_array(self, array: np.ndarray) -> None:
        self._emit(self._opening("numpy", "ndarray") + _plain(array.shape) + _text(array.dtype.str))
        # Protocol 2 has no bytes. A bytearray, unlike bytes, leaves the array writable.
        self._emit(self._opening("__builtin__", "bytearray") + self._opening("_codecs", "encode"))
        self._emit(_text(array.tobytes().decode("latin-1")))
        self._emit(_text("latin1") + 3 * _CLOSING)

    def write(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self._write_array(value)
        elif isinstance(value, str):
            self._emit(_text(value))
        elif isinstance(value, Call):
            self._emit(self._global(value.module, value.name))
            self.write(value.arguments)
            self._emit(pickle.REDUCE)
        elif isinstance(value, Shared):
            if value not in self._references:
                self.write(value.value)
            self._emit(self._references.get(value) or self._remember(value))
        elif isinstance(value, tuple):
            self._emit(pickle.MARK)
            for item in value:
                self.write(item)
            self._emit(pickle.TUPLE)
        elif isinstance(value, dict | Pairs):
            self._emit(pickle.EMPTY_DICT)
            for key, item in value.items():
                self._emit(self._once(_text(key)) if isinstance(value, dict) else _text(key))
                self.write(item)
                self._emit(pickle.SETITEM)
        elif isinstance(value, list | Iterator):
            self._emit(pickle.EMPTY_LIST)
            for item in value:
                self.write(item)
                self._emit(pickle.APPEND)
        else:
            self._emit(_plain(value))


def dump_pickle(value: Any, file: BinaryIO) -> None:
    """Writes numbers, text, arrays, Calls and containers of them. An iterator is streamed, and loads as a list."""
    file.write(pickle.PROTO + b"\x02")
    _Pickler(file).write(value)
    file.write(pickle.STOP)
