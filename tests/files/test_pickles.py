import io
import os
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import FrcnnError
from frcnn_tools.files.pickles.read import load_pickle
from frcnn_tools.files.pickles.write import Call, dump_pickle
from helpers import run, write_pickle

ARRAYS = [
    np.arange(6, dtype=">u2").reshape(2, 3),
    np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    np.zeros((0, 4), np.float32),
    np.array(["é", "b"]),
    np.array([None, "x"]),
]


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol(protocol):
    arrays, scalars = load_pickle(
        write_pickle("a", (ARRAYS, [np.int64(3), np.str_("é"), np.True_, b"\xff", {1}]), protocol), ""
    )
    assert [(array.shape, array.tolist()) for array in arrays] == [(array.shape, array.tolist()) for array in ARRAYS]
    assert scalars == [3, "é", True, b"\xff", {1}]


@pytest.mark.parametrize(
    "call",
    [
        Call("os", "mkdir", ("ran",)),
        Call("builtins", "eval", ("__import__('os').mkdir('ran')",)),
        Call("numpy", "save", ("ran", 1)),
        Call("numpy", "ndarray", ((1,), "O", "pointer!")),
        Call("builtins", "bytearray", (10**12,)),
    ],
    ids=lambda call: call.name,
)
def test_nothing_runs_or_forges_memory(call):
    with open("a.pkl", "wb") as file:
        dump_pickle([call], file)
    with pytest.raises(FrcnnError, match=r"a\.pkl: not a roidb"):
        load_pickle("a.pkl", "a roidb")
    assert os.listdir() == ["a.pkl"]


def test_written_arrays_load_writable():
    stream = io.BytesIO()
    dump_pickle({"a": iter(ARRAYS[:3]), "b": (None, True, 2**40, 0.5, "é")}, stream)
    loaded = pickle.loads(stream.getvalue())
    assert loaded["b"] == (None, True, 2**40, 0.5, "é")
    for found, array in zip(loaded["a"], ARRAYS[:3], strict=True):
        assert np.array_equal(found, array) and found.dtype == array.dtype and found.flags.writeable


@pytest.mark.parametrize("format", ["roidb", "py-faster-rcnn", "detectron", "detectron2", "mmdet"])
def test_python_2_can_load_what_we_write(data, format):
    run(*(["roidb", data] if format == "roidb" else ["propose", data, "--format", format]), "-o", "a.pkl")
    opcodes = list(pickletools.genops(Path("a.pkl").read_bytes()))
    assert max(opcode.proto for opcode, _, _ in opcodes) == 2
    names = {argument for opcode, argument, _ in opcodes if opcode.name == "GLOBAL"}
    assert names - {"scipy.sparse csr_matrix"} == {"numpy ndarray", "__builtin__ bytearray", "_codecs encode"}
