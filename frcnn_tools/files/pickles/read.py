"""An allow-list unpickler for Python 2 and 3 pickles of NumPy data.

No name in a pickle reaches NumPy or SciPy itself. Their constructors trust their arguments, and a forged dtype can
make an array of raw pointers, so stand-ins here rebuild each object from checked parts.
"""

import math
import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np

from ...errors import FrcnnError
from ..paths import StrPath

# The mark of protocol 2 and later; then how a list, a dict or an array begins in protocols 0 and 1.
PICKLE_STARTS = (b"\x80", b"(", b"]", b"}", b"cnumpy", b"ccollections", b"ccopy_reg")


def _bytes(data: Any = b"", _encoding: object = None) -> Any:
    """Python 2's strings arrive as Latin-1 text, and protocol 2 stores Python 3's bytes the same way."""
    return data.encode("latin-1") if isinstance(data, str) else memoryview(data).tobytes()


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any = "C", axes: Any = None) -> np.ndarray:
    dtype = dtype.dtype if isinstance(dtype, _Dtype) else str(dtype)
    flat = np.frombuffer(_bytes(data) if isinstance(data, str) else data, dtype)
    # A view would keep several objects alive, each larger than most arrays of a roidb.
    return (flat.reshape(shape).transpose(axes) if axes else flat.reshape(shape, order=order)).copy("K")


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        shape, dtype, fortran, data = state[-4:]
        if dtype.dtype.hasobject and (not isinstance(data, list) or len(data) != math.prod(shape)):
            raise ValueError("an object array's items do not fit its shape")
        super().__setstate__((1, shape, dtype.dtype, fortran, data))


class PackedArray:
    """Stands for an array, and shares its data with the unpickler, which holds on to all that it has read."""

    def __init__(self, *parts: Any) -> None:
        self._parts = parts  # as `_from_buffer` takes them

    def __setstate__(self, state: Any) -> None:
        shape, dtype, fortran, data = state[-4:]
        self._parts = (data, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: object = None) -> np.ndarray:
        return np.asarray(_from_buffer(*self._parts), dtype)

    def __iter__(self) -> Iterator[Any]:
        # An array of objects is pickled as a list.
        return iter(self._parts[0] if isinstance(self._parts[0], list) else np.asarray(self))


class _Fields(dict[str, Any]):
    """Stands for an object that is only its attributes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


def _negative_rows(form: str, state: dict[str, Any]) -> np.ndarray:
    if form == "lil":
        return np.flatnonzero([min(row, default=0) < 0 for row in state["data"]])
    negative = np.flatnonzero(np.asarray(state["data"]) < 0)
    if form == "csr":
        return np.asarray(np.searchsorted(state["indptr"], negative, "right") - 1)
    rows = state["indices"] if form == "csc" else state["row"] if "row" in state else state["coords"][0]
    return np.asarray(rows[negative])


class SparseMatrix:
    """Stands for a SciPy matrix in CSR, CSC, COO or LIL form, and keeps only what a roidb needs of it."""

    form = "csr"

    def __init__(self, parts: tuple[Any, Any, Any], shape: tuple[int, int]) -> None:
        self.__setstate__(dict(zip(("data", "indices", "indptr"), parts, strict=True), shape=shape))

    def __setstate__(self, state: dict[str, Any]) -> None:
        rows, columns = state.get("_shape") or state["shape"]
        self.shape = (int(rows), int(columns))
        self.negative_rows = _negative_rows(self.form, state)


_NUMPY = {
    "dtype": _Dtype,
    "ndarray": lambda shape, dtype, data: _from_buffer(data, dtype, shape),
    "matrix": None,
    "_reconstruct": lambda *_: _Array((0,), np.uint8),
    "_frombuffer": _from_buffer,
    "scalar": lambda dtype, data: _from_buffer(data, dtype, ()).item(),
}
_SPARSE = {
    f"{form}_{kind}": type(f"{form}_{kind}", (SparseMatrix,), {"form": form})
    for form in ("csr", "csc", "coo", "lil")
    for kind in ("matrix", "array")
}
_BUILTINS = {
    "bytes": _bytes,
    "bytearray": lambda *arguments: bytearray(_bytes(*arguments)),
    **{kind.__name__: kind for kind in (set, frozenset, complex, object, list, dict, int, float)},
}
_ALLOWED: dict[str, dict[str, Any]] = {
    "numpy": _NUMPY,
    "scipy": _SPARSE,
    "builtins": _BUILTINS,
    "__builtin__": _BUILTINS,
    "_codecs": {"encode": _bytes},
    "collections": {"OrderedDict": OrderedDict, "defaultdict": defaultdict},
    "easydict": {"EasyDict": OrderedDict},
    "pathlib": dict.fromkeys(("Path", "PosixPath", "WindowsPath"), lambda *parts: "/".join(parts)),
    "detectron2": {"BoxMode": int},
    "mmengine": {"InstanceData": _Fields},
    # Protocols 0 and 1 make every instance through this.
    **{name: {"_reconstructor": lambda kind, *_: kind.__new__(kind)} for name in ("copy_reg", "copyreg")},
}
_PACKED_BUILTINS = _BUILTINS | {"bytearray": lambda data=b"", _encoding=None: data}
_ALLOWED_PACKED: dict[str, dict[str, Any]] = _ALLOWED | {
    "numpy": _NUMPY
    | {
        "ndarray": lambda shape, dtype, data: PackedArray(data, dtype, shape),
        "_reconstruct": lambda *_: PackedArray(b"", "u1", (0,)),
        "_frombuffer": PackedArray,
    },
    "builtins": _PACKED_BUILTINS,
    "__builtin__": _PACKED_BUILTINS,
    "_codecs": {"encode": lambda text, _encoding: text},
}


def _stand_in(packed: bool, module: str, name: str) -> Any:
    allowed = (_ALLOWED_PACKED if packed else _ALLOWED).get(module.partition(".")[0], {})
    if name not in allowed:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not allowed, as it could run code")
    found = allowed[name]
    # A pickle can set attributes on what it names, so it gets a subclass or a wrapper that is its own.
    if isinstance(found, type):
        return type(name, (found,), {}) if found.__module__ == __name__ else found
    return lambda *arguments: found(*arguments)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, packed: bool) -> None:
        super().__init__(file, encoding="latin-1")
        self._find = cache(partial(_stand_in, packed))

    def find_class(self, module: str, name: str) -> Any:
        return self._find(module, name)


def load_pickle(path: StrPath, expected: str, packed: bool = False) -> Any:
    """Arrays may be of a subclass of `np.ndarray`, and sparse matrices are SparseMatrix.

    With `packed`, arrays are PackedArray, and the content takes no more memory than its file.
    """
    try:
        with open(path, "rb") as file:
            return _Unpickler(file, packed).load()
    except OSError as error:
        raise FrcnnError(f"{path}: {error.strerror}") from None
    except Exception as error:  # Damaged pickles raise almost anything.
        raise FrcnnError(f"{path}: not {expected}: {' '.join(str(error).split()) or type(error).__name__}") from None
