import zipfile
from pathlib import Path

import numpy as np
import pytest

from frcnn_tools import FrcnnError
from frcnn_tools.files.npz import read_comment, read_npz, write_npz

ARRAYS = {"a": np.arange(6.0).reshape(2, 3).T, "name": np.array("猫"), "none": np.zeros((0, 4))}


@pytest.fixture
def written():
    with open("a.npz", "wb") as file:
        write_npz(file, ARRAYS, b"note")
    return Path("a.npz")


def test_numpy_reads_ours_and_we_read_numpys(written):
    with zipfile.ZipFile(written) as archive:
        assert archive.testzip() is None
    assert read_comment(written) == b"note"
    np.savez("b.npz", **ARRAYS)
    for found in (dict(np.load(written)), read_npz(written), read_npz("b.npz")):
        np.testing.assert_equal(found, ARRAYS)


@pytest.mark.parametrize("places", [[], [0], [4095, 4096], [9000, 15000], [19999], [0, 19999]])
def test_zeros_that_are_not_written_are_read(places):
    weights = np.zeros(20000, np.uint8)
    weights[places] = 1
    arrays = {"first": weights, "last": weights[::-1]}
    with open("a.npz", "wb") as file:
        write_npz(file, arrays)
    for found in (dict(np.load("a.npz")), read_npz("a.npz")):
        np.testing.assert_equal(found, arrays)


def test_no_changed_byte_gives_other_arrays(written):
    good, refused = written.read_bytes(), 0
    for place in range(len(good)):
        written.write_bytes(good[:place] + bytes([good[place] ^ 0x81]) + good[place + 1 :])
        try:
            np.testing.assert_equal(read_npz(written), ARRAYS)
        except FrcnnError:
            refused += 1
    assert refused > len(good) / 2
